#include "nn/joined_inputs.hpp"

namespace canter::native {

JoinedInputs::JoinedInputs(const NetworkSpec& spec)
    : frames_(std::max<Index>(1, spec.frames())), width_(spec.input_size()) {
  for (const NetworkSpec::Input& input : spec.inputs) {
    parts_.push_back(
        {.frames = std::max<Index>(1, input.frames), .frame_size = input.frame_size()});
    if (input.image) parts_.back().convolutions.emplace(input);
  }
}

JoinedInputs::Tape JoinedInputs::tape() const {
  return {.values = Activations(width_),
          .deltas = Activations(width_),
          .parts = std::vector<Tape::Part>(parts_.size())};
}

Rows<float> JoinedInputs::forward(const LayerContext& context, Inputs inputs, Tape& tape,
                                  bool recalls) const {
  for (std::size_t i = 0; frames_ > 1 && i < parts_.size(); ++i) {
    if (parts_[i].convolutions)
      tape.parts[i].distinct.assign(inputs[i], parts_[i].frames, recalls && is_lone_stack());
  }
  tape.rows = is_lone_stack()  ? std::ssize(distinct(tape)->fresh())
              : inputs.empty() ? 1
                               : inputs[0].rows * frames_;
  const Rows<float> joined = tape.values.rows(tape.rows);
  for (Index i = 0, column = 0; i < std::ssize(parts_); column += parts_[i++].width()) {
    const Part& part = parts_[i];
    const Rows<float> to = joined.from(0, column);
    if (part.convolutions) {
      convolve(context, part, inputs[i], tape.parts[i], to);
      for_each_repeat(part, tape.parts[i], tape.rows, [&](Index row, Index first) {
        std::copy_n(to.from(first, 0).data, part.width(), to.from(row, 0).data);
      });
      continue;
    }
    const auto* from = static_cast<const float*>(inputs[i].data);
    const Index repeats = frames_ / part.frames;  // an input with no frames goes with each
    for (Index row = 0; row < tape.rows; from += part.frame_size) {
      for (Index k = 0; k < repeats; ++k)
        std::copy_n(from, part.frame_size, to.from(row++, 0).data);
    }
  }
  return joined;
}

void JoinedInputs::convolve(const LayerContext& context, const Part& part, const TensorView& input,
                            Tape::Part& tape, Rows<float> to) const {
  const Index bytes = part.frame_size * size_of(input.dtype);
  const auto fresh = tape.distinct.fresh();
  auto& images = tape.convolutions.images;
  images.reserve(input.rows * part.frames);
  images.resize(frames_ > 1 ? std::ssize(fresh) : input.rows);
  for (Index i = 0; i < std::ssize(images); ++i) {
    const Index frame = frames_ > 1 ? fresh[i] : i;
    images[i] = {.pixels = static_cast<const std::byte*>(input.data) + frame * bytes,
                 .row = is_lone_stack() ? i : frame * (frames_ / part.frames)};
  }
  part.convolutions->forward(context, tape.convolutions, to);
}

template <class Visit>
void JoinedInputs::for_each_repeat(const Part& part, Tape::Part& tape, Index rows,
                                   const Visit& visit) const {
  if (frames_ == 1 || is_lone_stack()) return;
  for (Index row = 0; row < rows; ++row) {
    const int number = tape.distinct.numbers()[row / (frames_ / part.frames)];
    if (const Index first = tape.convolutions.images[number].row; first != row) visit(row, first);
  }
}

void JoinedInputs::backward(const LayerContext& context, Tape& tape) const {
  for (Index i = 0, column = 0; i < std::ssize(parts_); column += parts_[i++].width()) {
    const Part& part = parts_[i];
    if (!part.convolutions) continue;
    const Rows<float> deltas = tape.deltas.rows(tape.rows).from(0, column);
    for_each_repeat(part, tape.parts[i], tape.rows, [&](Index row, Index first) {
      VectorView(deltas.from(first, 0).data, part.width()) +=
          VectorView(deltas.from(row, 0).data, part.width());
    });
    part.convolutions->backward(context, tape.parts[i].convolutions,
                                tape.values.rows(tape.rows).from(0, column), deltas);
  }
}

void JoinedInputs::write_input_gradients(Tape& tape, canter::Tape& to) const {
  for (Index i = 0, column = 0; i < std::ssize(parts_); column += parts_[i++].width()) {
    const Part& part = parts_[i];
    MatrixView gradients = to.input_gradient(static_cast<int>(i));
    gradients = 0;
    const Rows<float> deltas = tape.deltas.rows(tape.rows).from(0, column);
    const Index repeats = frames_ / part.frames;
    for (Index row = 0; !part.convolutions && row < tape.rows; ++row) {
      VectorView(gradients.data() + row / repeats * part.frame_size, part.frame_size) +=
          VectorView(deltas.from(row, 0).data, part.frame_size);
    }
  }
}

}  // namespace canter::native
