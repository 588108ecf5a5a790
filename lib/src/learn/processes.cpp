#include "canter/learn/processes.hpp"

#include "canter/core/crc32c.hpp"

namespace canter {

void Processes::join(LearnerContext& context, const std::shared_ptr<Communicator>& ranks,
                     const std::string& settings, bool has_own_state) {
  const std::uint32_t own = crc32c(std::as_bytes(std::span(settings)));
  std::uint32_t first = own;
  ranks->broadcast(std::as_writable_bytes(std::span(&first, 1)));
  std::array<double, 3> sums{own != first ? 1.0 : 0.0, has_own_state ? 0.0 : 1.0,
                             1.0 * context.policy->spec().n_envs};
  ranks->sum(sums);
  const auto [unlike, newcomers, n_envs] = sums;
  if (unlike > 0) {
    fail(
        "the processes differ in their learner, options or steps so far. Set any option whose "
        "default depends on n_envs, and load the same file in each");
  }
  context.ranks = ranks;
  n_envs_ = std::llround(n_envs);
  if (!has_own_state) context.rng = Rng(context.rng(), ranks->rank());
  share_policy(*ranks, *context.policy);
  if (newcomers > 0) meet(context, 0);
}

std::int64_t Processes::meet(LearnerContext& context, std::int64_t count) {
  if (!context.ranks) return count;
  AllGather all;
  context.policy->features().pool(all);
  context.rewards.pool(all);
  if (context.curiosity) context.curiosity->pool(all);
  all.add(std::array{static_cast<double>(count), wants_to_stop_ ? 1.0 : 0.0},
          [&](const AllGather::ByRank& ranks) {
            count = 0;
            for (const auto rank : ranks) {
              count += std::llround(rank[0]);
              must_stop_ = must_stop_ || rank[1] > 0;
            }
          });
  all.run(*context.ranks);
  return count;
}

void Processes::share_policy(Communicator& ranks, Policy& policy) {
  NamedTensors own;
  policy.persist(Archive::saving(own));
  NamedTensors shared = own;
  std::erase_if(shared, [](const auto& entry) { return entry.first.starts_with("normalizers/"); });
  broadcast(ranks, shared);
  shared.merge(own);
  policy.persist(Archive::loading(shared));
}

}  // namespace canter
