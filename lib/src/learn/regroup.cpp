#include "canter/learn/regroup.hpp"

#include "canter/learn/processes.hpp"

namespace canter {

bool regroup_agents(LearnerContext& context, SelectiveSharing& sharing, bool restart) {
  Rng rng = context.rng;  // a copy, so that an interrupted grouping can start again alike
  Grouping found = sharing.group(context.steps, rng, *context.heartbeat);
  context.rng = rng;
  if (context.ranks) {
    context.ranks->broadcast(std::as_writable_bytes(std::span(found.labels)));
    context.ranks->broadcast(found.embeddings.bytes());
  }
  NeuralPolicy& policy = *context.policy;
  policy.set_embeddings(std::move(found.embeddings));
  if (std::ranges::equal(groups_from_labels(policy.spec(), found.labels), policy.groups()))
    return false;
  policy.regroup(found.labels, restart ? &context.rng : nullptr);
  if (context.ranks) Processes::share_policy(*context.ranks, policy);
  return true;
}

}  // namespace canter
