#include "canter/torch/module.hpp"

#include <map>
#include <numeric>

#include "canter/core/crc32c.hpp"
#include "canter/core/machine.hpp"
#include "canter/torch/convert.hpp"
#include "torch/optimizer.hpp"
#include "torch/resident_rows.hpp"
#include "torch/runtime.hpp"

namespace canter::libtorch {
namespace {

struct ModuleTape final : Tape {
  explicit ModuleTape(const NetworkSpec& spec) : Tape(spec) {}

  Tensors inputs;
  Tensors outputs;
};

class ModuleNetwork final : public Network {
 public:
  ModuleNetwork(const NetworkSpec& spec, MakeModule make, torch::Device device, std::uint64_t seed)
      : Network(spec), make_(std::move(make)), device_(device), module_(seeded_module(seed)) {
    const ThreadScope scope(trainable_.threads);
    const Scope modes = plain_modes();
    module_.module->to(device);
    for (torch::Tensor& value : module_.module->parameters()) {
      if (value.is_floating_point()) value.set_data(value.to(torch::kFloat32));
      // The fused optimiser takes a parameter's memory as one block, which a slice's is not.
      if (torch::empty_like(value).strides() != value.strides()) value.set_data(value.contiguous());
    }
    for (const auto& item : module_.module->named_parameters()) {
      state_.emplace(item.key(), item.value());
      if (!item.value().requires_grad()) continue;
      trainable_.names.push_back(item.key());
      trainable_.values.push_back(item.value());
      trainable_.gradients.push_back(torch::zeros_like(item.value()));
      item.value().mutable_grad() = trainable_.gradients.back();
    }
    for (const auto& item : module_.module->named_buffers())
      state_.emplace(item.key(), item.value());
    try_out();
  }

  void set_threads(int threads) override { trainable_.threads = std::min(threads, usable_cores()); }

  /// Buffers may be a batch's statistics, as BatchNorm's are.
  bool may_cut_batches() const override {
    return device_.is_cpu() && module_.module->buffers().empty();
  }

  /// With an index, the CPU is treated as any other device is.
  std::unique_ptr<DeviceRows> device_rows() const override {
    if (device_.is_cpu() && !device_.has_index()) return nullptr;
    return std::make_unique<ResidentRows>(device_);
  }

  Index frozen_width() const override { return module_.frozen ? module_.frozen->width : 0; }

  std::uint32_t frozen_checksum() const override {
    if (!module_.frozen) return 0;
    std::vector<std::uint32_t> sums;
    for (const auto& all :
         {module_.frozen->module->parameters(), module_.frozen->module->buffers()}) {
      for (const torch::Tensor& values : all) sums.push_back(crc32c(copy_of(values).bytes()));
    }
    return crc32c(std::as_bytes(std::span(sums)));
  }

  void encode(Inputs inputs, MatrixView features) const override {
    if (!module_.frozen) return Network::encode(inputs, features);
    const ThreadScope scope(trainable_.threads);
    const Scope modes = plain_modes();
    const torch::NoGradGuard no_grad;
    if (module_.module->is_training()) module_.module->eval();
    Tensors given;
    for (std::size_t i = 0; i < inputs.size(); ++i) given.push_back(input(inputs, i));
    borrow(features).copy_(module_.frozen->encode(given));
  }

  std::unique_ptr<Tape> tape(int /*thread*/) const override {
    return std::make_unique<ModuleTape>(spec());
  }

  void infer(Inputs inputs, Tape& workspace) const override {
    run(inputs, static_cast<ModuleTape&>(workspace), /*training=*/false);
  }
  void forward(Inputs inputs, Tape& tape) override {
    run(inputs, static_cast<ModuleTape&>(tape), /*training=*/true);
  }

  void backward(Tape& tape, bool to_inputs) override {
    backward(tape, trainable_.values, to_inputs);
  }
  void backward_to_inputs(Tape& tape) override { backward(tape, {}, /*to_inputs=*/true); }

  double squared_gradient_norm() override { return squared_norm(trainable_.gradients); }
  double squared_parameter_norm() const override { return squared_norm(trainable_.values); }

  void sum_gradients(Communicator& ranks) override {
    if (trainable_.gradients.empty()) return;
    const ThreadScope scope(trainable_.threads);
    Tensors parts;
    for (const torch::Tensor& gradient : trainable_.gradients) parts.push_back(gradient.flatten());
    const torch::Tensor flat = torch::cat(parts).cpu();
    ranks.sum(std::span(flat.data_ptr<float>(), flat.numel()));
    for (Index first = 0; const torch::Tensor& gradient : trainable_.gradients) {
      gradient.copy_(flat.narrow(0, first, gradient.numel()).view(gradient.sizes()));
      first += gradient.numel();
    }
  }

  void clear_gradients() override {
    const ThreadScope scope(trainable_.threads);
    for (const torch::Tensor& gradient : trainable_.gradients) gradient.zero_();
  }

  std::unique_ptr<Optimizer> optimizer(const OptimizerSpec& spec) override {
    const ThreadScope scope(trainable_.threads);
    return std::make_unique<FusedOptimizer>(trainable_, spec);
  }

  NamedTensors parameters() const override {
    const ThreadScope scope(trainable_.threads);
    NamedTensors copies;
    for (const auto& [name, tensor] : state_) copies[name] = copy_of(tensor);
    return copies;
  }

  NamedTensors gradients() override {
    NamedTensors copies;
    for (std::size_t i = 0; i < trainable_.names.size(); ++i) {
      copies[trainable_.names[i]] = copy_of(trainable_.gradients[i]);
    }
    return copies;
  }

  std::unique_ptr<Network> clone() const override {
    auto copy = std::make_unique<ModuleNetwork>(spec(), make_, device_, 0);
    if (copy->module_.module == module_.module)
      fail("a module factory must make a new module each time");
    copy->set_threads(trainable_.threads);
    copy->assign(parameters());
    return copy;
  }

  void blend(const Network& other, float share) override {
    const auto* twin = dynamic_cast<const ModuleNetwork*>(&other);
    const auto alike = [](const auto& a, const auto& b) {
      return a.first == b.first && a.second.sizes() == b.second.sizes();
    };
    if (twin == nullptr || !std::ranges::equal(state_, twin->state_, alike)) {
      fail("only networks of one engine and one shape can be blended");
    }
    const ThreadScope scope(trainable_.threads);
    const torch::NoGradGuard no_grad;
    for (const auto& [name, tensor] : state_) {
      const torch::Tensor& theirs = twin->state_.at(name);
      tensor.is_floating_point() ? tensor.lerp_(theirs, share) : tensor.copy_(theirs);
    }
  }

 private:
  void backward(Tape& recorded, Tensors wanted, bool to_inputs) {
    const ThreadScope scope(trainable_.threads);
    const Scope modes = plain_modes();
    auto& tape = static_cast<ModuleTape&>(recorded);
    Tensors outputs;
    Tensors gradients;
    for (int i = 0; i < std::ssize(tape.outputs); ++i) {
      if (!tape.outputs[i].requires_grad()) continue;  // a frozen head
      outputs.push_back(tape.outputs[i]);
      gradients.push_back(borrow(tape.gradient(i)).to(device_));
    }
    claim_gradients();
    for (const torch::Tensor& input : tape.inputs) {
      if (to_inputs && input.defined() && input.requires_grad()) wanted.push_back(input);
    }
    if (wanted.empty() || outputs.empty()) return;
    accumulate_gradients(outputs, gradients, wanted);
    for (int i = 0; to_inputs && i < std::ssize(spec().inputs); ++i) {
      const torch::Tensor gradient =
          tape.inputs[i].defined() ? tape.inputs[i].grad() : torch::Tensor();
      tape.input_gradient(i) = 0;
      if (gradient.defined()) borrow(tape.input_gradient(i)).copy_(gradient.flatten(1));
    }
  }

  /// The module's owner can still reach its parameters, and `zero_grad` takes their gradients away.
  void claim_gradients() {
    const auto needs_gradient = [](const auto& entry) { return entry.second.requires_grad(); };
    if (std::ranges::count_if(state_, needs_gradient) != std::ssize(trainable_.values) ||
        !std::ranges::all_of(trainable_.values,
                             [](const torch::Tensor& value) { return value.requires_grad(); })) {
      fail(
          "a parameter of the {} module was frozen or unfrozen after its learner was made: make a "
          "new learner",
          spec().role);
    }
    for (std::size_t i = 0; i < trainable_.values.size(); ++i)
      trainable_.values[i].mutable_grad() = trainable_.gradients[i];
  }

  double squared_norm(const Tensors& tensors) const {
    if (tensors.empty()) return 0;
    const ThreadScope scope(trainable_.threads);
    const torch::NoGradGuard no_grad;
    return torch::stack(torch::_foreach_norm(tensors)).square().sum().item<double>();
  }

  Module seeded_module(std::uint64_t seed) const {
    const ThreadScope threads(1);
    const Scope generator = seeded_generator(seed);
    const Scope modes = plain_modes();
    return make_(spec());
  }

  /// So that a module of the wrong shape fails before training starts.
  void try_out() const {
    std::vector<Tensor> zeros;
    std::vector<TensorView> views;
    zeros.reserve(spec().inputs.size());
    views.reserve(spec().inputs.size());
    for (const auto& input : spec().inputs) {
      views.push_back(zeros.emplace_back(input.dtype, Shape{2, input.size}).view());
    }
    try {
      infer(views, *tape(0));
    } catch (const c10::Error& error) {
      fail("the {} module cannot take {} inputs: {}", spec().role, spec().input_size(),
           error.what_without_backtrace());
    }
  }

  void assign(const NamedTensors& values) override {
    const ThreadScope scope(trainable_.threads);
    const torch::NoGradGuard no_grad;
    for (const auto& [name, tensor] : state_) tensor.copy_(borrow(values.at(name)).view_as(tensor));
  }

  void run(Inputs inputs, ModuleTape& tape, bool training) const {
    begin(inputs, tape);
    const ThreadScope scope(trainable_.threads);
    const Scope modes = plain_modes();
    const torch::AutoGradMode grad_mode(training);
    if (module_.module->is_training() != training) module_.module->train(training);
    tape.inputs.clear();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      torch::Tensor& next = tape.inputs.emplace_back(input(inputs, i));
      if (next.defined()) next.requires_grad_(training && !spec().inputs[i].image);
    }
    if (spec().memory_size() > 0) add_memory(inputs, tape);
    Tensors outputs =
        inputs.features == nullptr
            ? module_.forward(tape.inputs)
            : module_.frozen->from_features(
                  strided(inputs.features, {tape.rows(), frozen_width()}, inputs.features_stride),
                  tape.inputs);
    if (spec().memory_size() > 0) take_memory(outputs, tape);
    tape.outputs = as_heads(std::move(outputs), tape.rows());
    for (int i = 0; i < std::ssize(tape.outputs); ++i) {
      borrow(tape.head(i)).copy_(tape.outputs[i].detach());
    }
  }

  /// Undefined if features stand for it.
  torch::Tensor input(const Inputs& inputs, std::size_t i) const {
    const NetworkSpec::Input& wanted = spec().inputs[i];
    if (inputs.features != nullptr && !wanted.is_extra) return {};
    if (inputs.resident.rows == nullptr || inputs[i].data != nullptr)
      return as_input(inputs[i], wanted, device_);
    const auto& rows = dynamic_cast<const ResidentRows&>(*inputs.resident.rows);
    return as_input(rows.read(i, inputs.resident, inputs[i].rows), wanted, device_);
  }

  torch::Tensor strided(const float* values, const Sizes& shape, Index stride) const {
    // NOLINTNEXTLINE(*-const-cast): libtorch has no tensor of const
    return torch::from_blob(const_cast<float*>(values), shape, {stride, 1}, torch::kFloat32)
        .to(device_);
  }

  void add_memory(Inputs inputs, ModuleTape& tape) const {
    const Sizes shape{tape.rows(), spec().memory_size()};
    tape.inputs.push_back(inputs.memory == nullptr
                              ? torch::zeros(shape, torch::dtype(torch::kFloat32).device(device_))
                              : strided(inputs.memory, shape, inputs.memory_stride));
    tape.inputs.push_back(torch::ones({tape.rows()}, torch::kUInt8));
    if (!inputs.starts.empty())
      std::ranges::copy(inputs.starts.subspan(1), tape.inputs.back().data_ptr<std::uint8_t>() + 1);
  }

  void take_memory(Tensors& outputs, ModuleTape& tape) const {
    const Sizes wanted{tape.inputs.back().count_nonzero().item<std::int64_t>(),
                       spec().memory_size()};
    if (outputs.size() < 2 || outputs.back().sizes().vec() != wanted) {
      fail("the {} module's last output must be its memory, of the shape {}", spec().role, wanted);
    }
    borrow(tape.memory()).narrow(0, 0, wanted[0]).copy_(outputs.back().detach());
    outputs.pop_back();
  }

  Tensors as_heads(Tensors outputs, Index rows) const {
    Sizes sizes;
    for (const auto& head : spec().heads) sizes.push_back(head.size);
    const bool joined = outputs.size() == 1;
    if (!joined && outputs.size() != sizes.size()) {
      fail("the {} module gave {} outputs for {} heads", spec().role, outputs.size(), sizes.size());
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Sizes wanted{rows, joined ? std::reduce(sizes.begin(), sizes.end()) : sizes[i]};
      const Sizes given = outputs[i].sizes().vec();
      if (given == Sizes{rows} && wanted[1] == 1) {
        outputs[i] = outputs[i].unsqueeze(1);
        continue;
      }
      if (given == wanted) continue;
      fail("the {} module's output has the shape {}, but {} is needed, for {}", spec().role, given,
           wanted, joined ? head_names() : spec().heads[i].name);
    }
    return outputs.size() == sizes.size() ? outputs : outputs[0].split_with_sizes(sizes, 1);
  }

  std::string head_names() const {
    return fmt::format(
        "{}", fmt::join(spec().heads | std::views::transform(&NetworkSpec::Head::name), " and "));
  }

  MakeModule make_;
  torch::Device device_;
  Module module_;
  std::map<std::string, torch::Tensor> state_;  // parameters and buffers
  Trainable trainable_;
};

torch::Device device_named(const std::string& name) {
  try {
    const torch::Device device(name);
    if (device.is_cuda() && !has_cuda()) {
      fail("the device '{}' cannot be used: libtorch finds no GPU, or was built without CUDA",
           name);
    }
    torch::empty({1}, torch::TensorOptions().device(device));
    return device;
  } catch (const c10::Error& error) {
    const std::string_view reason = error.what_without_backtrace();
    fail("the device '{}' cannot be used: {}", name,
         reason.substr(0, std::min(reason.find(". "), reason.find('\n'))));
  }
}

}  // namespace

ThreadScope::ThreadScope(int threads) : previous_(thread_count()) {
  if (threads != previous_) set_thread_count(threads);
}

ThreadScope::~ThreadScope() {
  if (thread_count() != previous_) set_thread_count(previous_);
}

NetworkFactory factory(MakeModule make, const std::string& device) {
  return [make = std::move(make), where = device_named(device)](const NetworkSpec& spec, Rng& rng) {
    return std::make_unique<ModuleNetwork>(spec, make, where, rng());
  };
}

}  // namespace canter::libtorch
