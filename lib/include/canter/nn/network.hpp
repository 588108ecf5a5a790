#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/core/communicator.hpp"
#include "canter/nn/network_spec.hpp"
#include "canter/nn/optimizer.hpp"

namespace canter {

/// A copy of a rollout's inputs on a network's device, so that each row crosses to it once.
class DeviceRows {
 public:
  virtual ~DeviceRows() = default;
  /// Keeps the rows before `first`.
  virtual void write(std::size_t input, Index first, const TensorView& rows) = 0;
};

/// One view for each of a spec's inputs, all with the same number of rows.
struct Inputs : std::span<const TensorView> {
  using std::span<const TensorView>::span;

  /// For a network that carries memory: the state before the first row, and how far on the next
  /// row's lies. Null is zeros.
  const float* memory = nullptr;
  Index memory_stride = 0;
  /// A row whose flag is 0 goes on from the row before, whatever its own `memory`. The first row
  /// always starts a sequence; with no flags, every row does.
  std::span<const std::uint8_t> starts{};
  /// Only for a network that `takes_ids`: where each row's one-hot id has its 1. The input that the
  /// id would end then comes without it.
  std::span<const int> ids{};
  /// What `encode` gave for the first row, and how far on the next row's lies. If set, only the
  /// inputs that are extra are read.
  const float* features = nullptr;
  Index features_stride = 0;

  /// Where to find each input whose view has no data: at these slots or, with none, from `first`
  /// on.
  struct Resident {
    const DeviceRows* rows = nullptr;
    Index first = 0;
    std::span<const int> slots{};
  };
  Resident resident{};
};

/// The memory of one pass through a network, reused by the next. Each thread has its own.
class Tape {
 public:
  virtual ~Tape() = default;

  Index rows() const { return rows_; }
  MatrixView head(int i) { return heads_[i].view(rows_); }
  /// Fill it before `backward`.
  MatrixView gradient(int i) { return gradients_[i].view(rows_); }
  /// Filled by `backward`, if asked. An image's is zeros.
  MatrixView input_gradient(int i) { return input_gradients_[i].view(rows_); }

  /// The carried memory after each sequence, from the first row on.
  MatrixView memory() { return memory_.view(rows_); }

 protected:
  explicit Tape(const NetworkSpec& spec);

 private:
  friend class Network;

  struct Block {
    Index width = 0;
    Scratch values{};
    MatrixView view(Index rows) { return values.matrix(rows, width); }
  };

  Index rows_ = 0;
  Block memory_;
  std::vector<Block> heads_;
  std::vector<Block> gradients_;
  std::vector<Block> input_gradients_;
};

/// Named inputs to named heads, and gradients back. A learner sees only this, and cannot tell the
/// native engine from libtorch.
class Network {
 public:
  virtual ~Network() = default;
  Network& operator=(const Network&) = delete;

  const NetworkSpec& spec() const { return spec_; }

  /// Lets the network use this many threads: its own, or its callers', as `piece_rows` says.
  virtual void set_threads(int threads) = 0;
  /// If positive, a batch is best taken in pieces of about this many rows, and passes with tapes of
  /// different threads may run at once. If 0, pass whole batches from one thread.
  virtual Index piece_rows() const { return 0; }
  /// Whether a batch that should be whole may be cut if it is so large that it would take seconds.
  virtual bool may_cut_batches() const { return false; }
  /// Whether it can look an agent's id up, which costs the same for any number of agents.
  virtual bool takes_ids() const { return false; }

  /// What it trains in, which is float32 where the spec's cannot be had.
  virtual Precision precision() const { return Precision::float32; }

  /// Null if it reads the host's memory.
  virtual std::unique_ptr<DeviceRows> device_rows() const { return nullptr; }

  /// If the observation first goes through layers that are never trained, the width of the features
  /// that they give for a row, and a checksum of their weights.
  virtual Index frozen_width() const { return 0; }
  virtual std::uint32_t frozen_checksum() const { return 0; }
  /// Writes those features.
  virtual void encode(Inputs inputs, MatrixView features) const;

  virtual std::unique_ptr<Tape> tape(int thread = 0) const = 0;

  /// Fills the workspace's heads.
  virtual void infer(Inputs inputs, Tape& workspace) const = 0;
  /// Fills the tape's heads, and keeps what `backward` needs. The inputs must outlive that call.
  virtual void forward(Inputs inputs, Tape& tape) = 0;
  /// Adds to the parameters' gradients, from those of the tape's heads.
  virtual void backward(Tape& tape, bool to_inputs = false) = 0;

  /// Fills the tape's input gradients and leaves the parameters' alone, as an actor's loss through
  /// a critic needs.
  virtual void backward_to_inputs(Tape& tape);
  /// The same for a caller who reads only the last input's, which may be quicker.
  virtual void backward_to_last_input(Tape& tape) { backward_to_inputs(tape); }

  virtual double squared_gradient_norm() = 0;
  virtual double squared_parameter_norm() const;
  /// Replaces the gradients with their sum over all the processes.
  virtual void sum_gradients(Communicator& ranks);
  virtual void clear_gradients() = 0;
  virtual std::unique_ptr<Optimizer> optimizer(const OptimizerSpec& spec) = 0;

  /// Copies, on the CPU.
  virtual NamedTensors parameters() const = 0;
  virtual NamedTensors gradients() = 0;
  /// Takes all or nothing: the names and shapes must be those of `parameters()`.
  void set_parameters(const NamedTensors& values) { load(Archive::loading(values)); }

  /// The same parameters, and no gradients.
  virtual std::unique_ptr<Network> clone() const = 0;
  /// this = (1 - share) * this + share * other, where `other` is a clone of this or the reverse.
  virtual void blend(const Network& other, float share) = 0;

  void persist(const Archive& archive);
  /// How often that, or `set_parameters`, has replaced its weights.
  std::int64_t loads() const { return loads_; }

 protected:
  explicit Network(NetworkSpec spec) : spec_(std::move(spec)) { spec_.check(); }
  Network(const Network&) = default;

  /// `values` has the names and shapes of `parameters()`.
  virtual void assign(const NamedTensors& values) = 0;

  /// Checks the inputs, and sizes the tape for them. With no inputs there is one row.
  void begin(const Inputs& inputs, Tape& tape) const;

 private:
  void load(const Archive& archive);

  NetworkSpec spec_;
  std::int64_t loads_ = 0;
};

/// Builds a network, drawing its initial weights from the generator.
using NetworkFactory = std::function<std::unique_ptr<Network>(const NetworkSpec&, Rng&)>;

}  // namespace canter
