#pragma once

#include <span>

#include "canter/math/q_losses.hpp"
#include "canter/policy/group_networks.hpp"

namespace canter {

/// The Q-values of one choice in an action (Tavakoli et al. 2018). A Discrete has one branch, and a
/// MultiDiscrete or a MultiBinary one for each of its parts.
struct Branch {
  /// Its part of a row of values or of a mask. An empty mask stays so.
  template <class T>
  std::span<T> of(std::span<T> row) const {
    return row.empty() ? row : row.subspan(first, count);
  }

  Index column;  ///< of its choice in an action
  Index first;
  Index count;
};

/// One thread's passes through a Q-network. With a second head it is a dueling one (Wang et al.
/// 2016, eq. 9), in each branch:  Q(s, a) = V(s) + A(s, a) - mean over a' of A(s, a').
class QPass {
 public:
  QPass(const GroupNetworks& group, int thread);

  std::span<const Branch> branches() const { return branches_; }

  /// Each row from its own memory, or as the sequences that `starts` marks. The values stay valid
  /// until the next pass.
  MatrixView infer(const Samples& samples, Slice slice);
  MatrixView infer(const Samples& samples);
  MatrixView forward(const Samples& samples);

  void remember(Index sequence, std::span<float> memory) const { pass_.remember(sequence, memory); }

  /// Of the values. Fill it before `backward`.
  MatrixView gradient() { return pass_.tape().gradient(0); }

  void backward();

 private:
  template <class Visit>
  void for_each_branch(MatrixView rows, Visit visit) const {
    for (Index row = 0; row < rows.rows(); ++row) {
      for (const Branch& branch : branches_) visit(row, {&rows(row, branch.first), branch.count});
    }
  }

  MatrixView values();

  Pass pass_;
  bool is_dueling_;
  std::vector<Branch> branches_;
};

}  // namespace canter
