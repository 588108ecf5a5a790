#include "canter/learn/seps.hpp"

#include <numeric>

#include "canter/math/kmeans.hpp"
#include "learn/merge_groups.hpp"

namespace canter {
namespace {

struct Split {
  std::vector<int> training;
  std::vector<int> held_out;
};

/// Holds out a tenth of the episodes, since steps of one episode give each other away. With too few
/// episodes for that, it holds out every tenth transition.
Split hold_out(const Tensor& transitions) {
  const auto split_by = [&](auto is_held_out) {
    Split split;
    for (int row = 0; row < transitions.rows(); ++row) {
      (is_held_out(row) ? split.held_out : split.training).push_back(row);
    }
    return split;
  };
  Split by_episode = split_by([&](int row) {
    return transitions.row<float>(row)[SepsColumns::episode] == SepsColumns::folds - 1;
  });
  if (!by_episode.held_out.empty() && !by_episode.training.empty()) return by_episode;
  return split_by([](int row) { return row % SepsColumns::folds == 1; });
}

/// Clips what lies far outside nearly all of a sample of the column.
void tame(Tensor& transitions, Index column) {
  auto values = transitions.matrix().col(column);
  std::vector<float> sample;
  for (Index row = 0; row < values.size(); row += 1 + values.size() / 2000)
    sample.push_back(values[row]);
  std::ranges::sort(sample);
  const float low = sample[sample.size() / 100];
  const float high = sample[sample.size() - 1 - sample.size() / 100];
  if (const float reach = 30 * (high - low); reach > 0)
    values = values.max(low - reach).min(high + reach);
}

/// Brings the observed and the predicted columns to mean 0 and variance 1, and then the predicted
/// observation's to a variance of 1 in all. So no choice of units, and no width of observation, can
/// drown the reward.
Tensor standardized(Tensor transitions, const SepsColumns& columns) {
  for (Index i = SepsColumns::input; i < columns.width(); ++i) tame(transitions, i);
  RunningMoments moments(columns.width());
  for (Index row = 0; row < transitions.rows(); ++row) {
    moments.add(transitions.row<float>(row));
    if (row == 0) moments.merge();  // so that a constant column's variance is exactly 0
  }
  moments.merge();
  const auto rescale = [&](Index first, Index count, double variance) {
    for (Index i = first; i < first + count; ++i) {
      const double scale =
          moments.variance()[i] > 0 ? std::sqrt(variance / moments.variance()[i]) : 0;
      auto column = transitions.matrix().col(i);
      column = (column - static_cast<float>(moments.mean()[i])) * static_cast<float>(scale);
    }
  };
  const Index width = columns.observation_width;
  rescale(SepsColumns::input, width, 1);
  rescale(columns.target(), width, 1 / static_cast<double>(width));
  rescale(columns.width() - 1, 1, 1);
  return transitions;
}

/// The fewest groups whose centres serve the decoder nearly as well as each agent's own embedding.
/// Where it makes next to no error a ratio of errors is noise, so a little more is always allowed.
std::vector<int> fewest_that_predict(AgentEmbedder& embedder, const Tensor& transitions,
                                     std::span<const int> held_out, float tolerance, Rng& rng,
                                     const std::function<void()>& heartbeat) {
  const auto error_from = [&](std::span<const int> rows, const Tensor& embeddings) {
    if (heartbeat) heartbeat();
    return embedder.error(rows, embeddings) * static_cast<double>(rows.size()) /
           static_cast<double>(held_out.size());
  };
  constexpr double negligible = 1e-3;  // of standardised targets
  const Tensor own = embedder.embeddings();
  const double allowed = (1 + tolerance) * error_from(held_out, own) + negligible;
  if (!is_finite(static_cast<float>(allowed)))
    fail<NumericError>("selective sharing's error is not finite: lower sharing_learning_rate");
  std::vector<int> labels;
  Tensor centres;
  double slack = -1;
  for (int k = 1; slack < 0 && k <= own.rows(); ++k) {
    labels = kmeans(own.matrix(), k, rng).labels;
    centres = own;
    move_to_centres(centres.matrix(), labels);
    slack = allowed - error_from(held_out, centres);
  }

  // The decoder can learn one kind of agent at two places, above all a rare kind.
  merge_groups(labels, slack, [&](int group, int agent) {
    std::vector<int> rows;
    std::ranges::copy_if(held_out, std::back_inserter(rows), [&](int row) {
      return labels[static_cast<int>(transitions.row<float>(row)[SepsColumns::agent])] == group;
    });
    Tensor alike = centres;
    alike.matrix().rowwise() = centres.matrix().row(agent);
    return rows.empty() ? NAN : error_from(rows, alike);
  });
  return labels;
}

/// The index exists only from 2 groups to one fewer than the agents, so two agents stay together.
std::vector<int> lowest_davies_bouldin(const Tensor& embeddings, Rng& rng,
                                       const std::function<void()>& heartbeat) {
  std::pair best(HUGE_VAL, std::vector<int>(embeddings.rows()));
  for (int k = 2; k < embeddings.rows(); ++k) {
    if (heartbeat) heartbeat();
    std::vector<int> labels = kmeans(embeddings.matrix(), k, rng).labels;
    const double index = davies_bouldin(embeddings.matrix(), labels);
    if (index < best.first) best = {index, std::move(labels)};
  }
  return best.second;
}

/// A one-hot for each choice, and then the ranges.
void write_action(const ActionScale& scale, Action action, std::span<float> out) {
  const ActionLayout& layout = scale.layout();
  scale.as_sampled(action, out.last(layout.size()));
  std::fill_n(out.begin(), layout.n_logits(), 0.0F);
  for (Index i = 0; const ActionLayout::Part& part : layout.parts()) {
    if (part.is_choice()) out[part.output + static_cast<Index>(action[i] - part.low)] = 1;
    ++i;
  }
}

}  // namespace

SelectiveSharing::SelectiveSharing(const EnvSpec& spec, const SepsOptions& options)
    : options_(checked(options)),
      n_agents_(spec.n_agents()),
      collector_(spec.rows()),
      folds_(spec.n_envs),
      start_(options.sharing_delay) {
  if (options.sharing_k > spec.n_agents()) {
    fail("option 'sharing_k' is {}, but there are only {} agents to group", *options.sharing_k,
         spec.n_agents());
  }
  const Layout layout(spec);
  for (const std::vector<int>& agents : layout.blocks()) {
    const AgentSpec& first = spec.agents[agents[0]];
    const Encoder encoder(first.observation, {.from_first = options.sharing_standardize});
    const SepsColumns columns{.observation_width = encoder.width(),
                              .action_width = layout.actions(agents[0]).n_outputs()};
    const double most =
        std::min<double>(options.sharing_capacity, static_cast<double>(options.sharing_warmup) *
                                                       static_cast<double>(agents.size()));
    require_memory(most * static_cast<double>(columns.width() * sizeof(float)),
                   "this sharing_capacity");
    blocks_.push_back(
        {.agents = agents,
         .encoder = encoder,
         .action_scale = ActionScale(first.action, options.sharing_standardize),
         .columns = columns,
         .open = Tensor(DType::float32, {spec.n_envs * std::ssize(agents), columns.input_width()}),
         .transitions = Reservoir(options.sharing_capacity, columns.width())});
  }
  forget();
}

void SelectiveSharing::restart(bool grouped) {
  start_ = grouped ? options_.sharing_repeat.value_or(never) : options_.sharing_delay;
  forget();
}

void SelectiveSharing::forget() {
  for (Block& block : blocks_) block.transitions.clear();
  std::ranges::fill(collector_.slots(), Collector::closed);
  episodes_ = 0;
  for (int& fold : folds_) fold = static_cast<int>(episodes_++ % SepsColumns::folds);
}

void SelectiveSharing::record_actions(const Batch& batch, std::span<const int> rows,
                                      const Actions& actions) {
  for (const int row : rows) {
    const Layout::Place& place = batch.layout()[row];
    Block& block = blocks_[place.block];
    if (block.agents.size() == 1) continue;
    const auto input = block.open.row<float>(place.index);
    block.encoder.track(batch.observation(row));
    block.encoder.encode(batch.observation(row), input.data());
    write_action(block.action_scale, actions[row], input.subspan(block.columns.observation_width));
    collector_.open(row, place.index);
  }
}

void SelectiveSharing::record_step(const Batch& batch, Rng& rng) {
  collector_.collect(batch, [&](const Transition& closed) {
    const Layout::Place& place = batch.layout()[closed.row];
    Block& block = blocks_[place.block];
    const Observation next = batch.observation(
        closed.row, closed.ending == Ending::acts_again ? Moment::current : Moment::final);
    if (!next.table().is_usable(next.row())) return;  // the learner reports it, if it matters
    const auto kept = block.transitions.offer(rng);
    if (!kept) return;

    const SepsColumns& columns = block.columns;
    const auto input = block.open.row<float>(place.index);
    VectorView out(kept->data(), columns.width());
    out[SepsColumns::agent] = static_cast<float>(place.index % block.agents.size());
    out[SepsColumns::episode] = static_cast<float>(folds_[place.env]);
    std::ranges::copy(input, &out[SepsColumns::input]);
    block.encoder.encode(next, &out[columns.target()]);
    if (options_.sharing_target == SepsTarget::change) {
      out.segment(columns.target(), columns.observation_width) -=
          out.segment(SepsColumns::input, columns.observation_width);
    }
    const double reward = collector_.exact_reward(closed);
    if (first_reward_.empty()) first_reward_ = {options_.sharing_standardize ? reward : 0};
    out[columns.width() - 1] = static_cast<float>(reward - first_reward_[0]);
  });
  for (int env = 0; env < std::ssize(folds_); ++env) {
    if (batch.episode_ended(env)) folds_[env] = static_cast<int>(episodes_++ % SepsColumns::folds);
  }
}

Grouping SelectiveSharing::group_block(const Block& block, Rng& rng,
                                       const std::function<void()>& heartbeat) const {
  const auto n = static_cast<int>(block.agents.size());
  const Tensor& transitions = block.transitions.rows();
  if (transitions.rows() < 2) {
    return {.labels = std::vector<int>(n),
            .embeddings = Tensor(DType::float32, {n, options_.sharing_latent})};
  }

  const bool holds_out =
      !options_.sharing_k && options_.sharing_criterion == SepsCriterion::held_out;
  Split split = hold_out(transitions);
  if (!holds_out)
    split.training.insert(split.training.end(), split.held_out.begin(), split.held_out.end());
  const Tensor scaled =
      options_.sharing_standardize ? standardized(transitions, block.columns) : Tensor();
  AgentEmbedder embedder(options_.sharing_standardize ? scaled : transitions, block.columns, n,
                         options_, rng);
  embedder.fit(split.training, rng, heartbeat);

  Grouping result{.labels = {}, .embeddings = embedder.embeddings()};
  const Tensor& embeddings = result.embeddings;
  if (options_.sharing_k) {
    result.labels = kmeans(embeddings.matrix(), std::min(*options_.sharing_k, n), rng).labels;
  } else if (holds_out) {
    result.labels = fewest_that_predict(embedder, transitions, split.held_out,
                                        options_.sharing_tolerance, rng, heartbeat);
  } else {
    result.labels = lowest_davies_bouldin(embeddings, rng, heartbeat);
  }
  return result;
}

Grouping SelectiveSharing::group(std::int64_t steps, Rng& rng,
                                 const std::function<void()>& heartbeat) {
  Grouping all{.labels = std::vector<int>(n_agents_),
               .embeddings = Tensor(DType::float32, {n_agents_, options_.sharing_latent})};
  for (int first_label = 0; const Block& block : blocks_) {
    const Grouping part = group_block(block, rng, heartbeat);
    for (Index i = 0; i < std::ssize(block.agents); ++i) {
      all.labels[block.agents[i]] = first_label + part.labels[i];
      all.embeddings.matrix().row(block.agents[i]) = part.embeddings.matrix().row(i);
    }
    first_label += static_cast<int>(block.agents.size());
  }
  start_ = options_.sharing_repeat ? steps + *options_.sharing_repeat : never;
  forget();
  return all;
}

void SelectiveSharing::persist(const Archive& archive) {
  archive("start", start_);
  archive.check(start_ >= never, "start");
  archive.count("episodes", episodes_);
  if (archive.is_loading()) first_reward_ = {0};
  if (archive.has("first_reward")) archive.resizable("first_reward", first_reward_);
  const bool has_same_envs = archive.has_rows("folds", std::ssize(folds_));
  if (has_same_envs) archive("folds", folds_);
  if (has_same_envs) archive("collector", collector_);
  for (Index i = 0; i < std::ssize(blocks_); ++i) {
    archive[i]("encoder", blocks_[i].encoder);
    if (has_same_envs) archive[i]("open", blocks_[i].open);
    archive[i]("transitions", blocks_[i].transitions);
    const auto agents = blocks_[i].transitions.rows().matrix().col(SepsColumns::agent);
    archive.check((agents >= 0 && agents < static_cast<float>(blocks_[i].agents.size())).all(),
                  "transitions");
  }
}

}  // namespace canter
