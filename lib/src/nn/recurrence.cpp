#include "nn/recurrence.hpp"

namespace canter::native {

Recurrence::Recurrence(const NetworkSpec& spec, const NetworkLayer& layer, ParameterLayout& layout)
    : is_lstm_(layer.kind == NetworkLayer::Kind::lstm),
      is_carried_(spec.memory->carried),
      reads_zeros_(!spec.conv.empty()),
      frames_(std::max<Index>(1, spec.frames())),
      size_(layer.outputs),
      width_(padded(size_)),
      input_weights_(place(layer, 0, layer.inputs, layout)),
      state_weights_(place(layer, 2, size_, layout)) {}

/// As [inputs][gates][units].
Affine Recurrence::place(const NetworkLayer& layer, int first_parameter, Index inputs,
                         ParameterLayout& layout) const {
  const Index columns = layer.gates() * width_;
  const Affine affine = layout.place(inputs, columns, columns, first_parameter > 0);
  const ParameterLayout::Axis gates{.count = layer.gates(), .step = width_};
  const ParameterLayout::Axis units{.count = size_, .step = 1};
  const auto parameters = layer.parameters();
  layout.bind(parameters[first_parameter], affine.weights,
              {gates, units, {.count = inputs, .step = affine.stride}});
  layout.bind(parameters[first_parameter + 1], affine.bias, {gates, units, {}});
  return affine;
}

Recurrence::Tape Recurrence::tape() const {
  const Activations gates(input_weights_.columns);
  const Activations states(2 * width_);
  const Activations outputs(size_);
  return {.from_inputs = gates,
          .earlier = gates,
          .gates = gates,
          .gate_deltas = gates,
          .states = states,
          .state_deltas = states,
          .outputs_before = outputs,
          .outputs = outputs,
          .output_deltas = outputs};
}

template <class Visit>
void Recurrence::for_each_output(const PackedSequences& sequences, const Visit& visit) const {
  for (Index i = 0; i < sequences.count(); ++i) {
    if (!is_carried_) visit(sequences.sequence(i), sequences.last_state(i));
    for (Index step = 0; is_carried_ && step < sequences.length(i); ++step)
      visit(sequences.first_row(i) + step, sequences.after(step) + i);
  }
}

Rows<float> Recurrence::forward(const LayerContext& context, Source source, const Inputs& given,
                                Tape& tape, MatrixView memory) const {
  tape.source = source;
  tape.rows = given[0].rows * frames_;
  tape.sequences.assign(tape.rows, [&](Index row) {
    return is_carried_ ? given.starts.empty() || given.starts[row] != 0 : row % frames_ == 0;
  });
  multiply_inputs(context, tape);
  set_initial_states(given, tape);

  const PackedSequences& sequences = tape.sequences;
  const Rows<float> from_inputs = tape.from_inputs.rows(0);
  const Rows<float> states = tape.states.rows(0);
  const Rows<float> all_gates = tape.gates.rows(tape.rows);
  const auto cell = is_lstm_ ? context.kernels.lstm : context.kernels.gru;
  for (Index step = 0; step < sequences.steps(); ++step) {
    const Rows<float> before = states.from(sequences.before(step), 0);
    const Rows<float> after = states.from(sequences.after(step), 0);
    const Rows<float> gates = all_gates.from(sequences.after(step) - sequences.count(), 0);
    context.kernels.multiply({.a = before,
                              .b = context.parameters.weights_of(state_weights_),
                              .c = gates,
                              .rows = sequences.width(step),
                              .columns = state_weights_.columns,
                              .depth = is_carried_ || step > 0 ? size_ : 0,
                              .start = Start::bias,
                              .bias = context.parameters.at(state_weights_.bias)});
    for (Index i = 0; i < sequences.width(step); ++i) {
      cell({.gates = gates.from(i, 0).data,
            .before = before.from(i, 0).data,
            .after = after.from(i, 0).data,
            .width = width_},
           from_inputs.from(tape.source_of(sequences.first_row(i) + step), 0).data);
    }
  }

  const Rows<float> outputs = tape.outputs.rows(given[0].rows);
  for_each_output(sequences, [&](Index row, Index state) {
    std::copy_n(states.from(state, 0).data, size_, outputs.from(row, 0).data);
  });
  for (Index i = 0; i < sequences.count(); ++i) {
    for (Index half = 0; half * size_ < memory.cols(); ++half) {
      std::copy_n(states.from(sequences.last_state(i), half * width_).data, size_,
                  &memory(sequences.sequence(i), half * size_));
    }
  }
  return outputs;
}

void Recurrence::multiply_inputs(const LayerContext& context, Tape& tape) const {
  const Source& source = tape.source;
  if (source.frames != nullptr) std::swap(tape.from_inputs, tape.earlier);
  const Rows<float> from_inputs = tape.from_inputs.rows(in_fours(tape.rows));
  if (reads_zeros_) tape.differences.assign(context, source.values, source.rows, input_weights_);
  tape.differences.multiply(context, {.a = source.values,
                                      .b = context.parameters.weights_of(input_weights_),
                                      .c = from_inputs,
                                      .rows = source.rows,
                                      .columns = input_weights_.columns,
                                      .depth = input_weights_.rows,
                                      .start = Start::bias,
                                      .bias = context.parameters.at(input_weights_.bias),
                                      .many_zeros = reads_zeros_});
  if (source.frames == nullptr) return;
  const Rows<float> earlier = tape.earlier.rows(in_fours(tape.rows));
  for (const auto [number, before] : source.frames->recalled())
    std::copy_n(earlier.from(before, 0).data, input_weights_.columns,
                from_inputs.from(number, 0).data);
}

void Recurrence::set_initial_states(const Inputs& given, Tape& tape) const {
  const PackedSequences& sequences = tape.sequences;
  const Rows<float> states = tape.states.rows(tape.rows + given[0].rows);
  std::fill_n(states.data, sequences.count() * states.stride, 0.0F);
  if (!is_carried_ || given.memory == nullptr) return;
  for (Index i = 0; i < sequences.count(); ++i) {
    const float* memory = given.memory + sequences.first_row(i) * given.memory_stride;
    std::copy_n(memory, size_, states.from(i, 0).data);
    if (is_lstm_) std::copy_n(memory + size_, size_, states.from(i, width_).data);
  }
}

void Recurrence::backward(const LayerContext& context, Tape& tape,
                          std::optional<Rows<float>> source_deltas) const {
  sweep_back(context, tape);
  const Source& source = tape.source;
  const Rows<float> input_deltas = tape.from_inputs.rows(0);
  if (source_deltas)
    context.pass_to_inputs(input_weights_, input_deltas, *source_deltas, source.rows);
  if (context.gradients == nullptr) return;

  const PackedSequences& sequences = tape.sequences;
  const Rows<float> states = tape.states.rows(0);
  const Rows<float> before = tape.outputs_before.rows(tape.rows);
  for (Index step = 0, row = 0; step < sequences.steps(); ++step) {
    for (Index i = 0; i < sequences.width(step); ++i)
      std::copy_n(states.from(sequences.before(step) + i, 0).data, size_,
                  before.from(row++, 0).data);
  }
  const Index columns = state_weights_.columns;
  const Rows<float> state_deltas = tape.gate_deltas.rows(0);
  context.add_weight_gradients(context.gradients_of(state_weights_), before, size_, state_deltas,
                               columns, tape.rows);
  context.add_bias_gradients(state_weights_.bias, state_deltas, columns, tape.rows);
  if (!tape.differences.add_weight_gradients(context, input_weights_, input_deltas, source.rows)) {
    context.add_weight_gradients(context.gradients_of(input_weights_), source.values,
                                 input_weights_.rows, input_deltas, columns, source.rows,
                                 reads_zeros_);
  }
  context.add_bias_gradients(input_weights_.bias, input_deltas, columns, source.rows);
}

/// Leaves the deltas of the gates' two parts in `gate_deltas` and `from_inputs`.
void Recurrence::sweep_back(const LayerContext& context, Tape& tape) const {
  const PackedSequences& sequences = tape.sequences;
  const Rows<float> states = tape.states.rows(0);
  const Rows<float> deltas = tape.state_deltas.rows(tape.rows + tape.rows / frames_);
  const Rows<float> input_deltas = tape.from_inputs.rows(0);
  const Rows<float> output_deltas = tape.output_deltas.rows(0);
  const Rows<float> all_gate_deltas = tape.gate_deltas.rows(tape.rows);
  std::fill_n(deltas.data, (tape.rows + sequences.count()) * deltas.stride, 0.0F);
  std::fill_n(input_deltas.data, tape.source.rows * input_deltas.stride, 0.0F);
  for_each_output(sequences, [&](Index row, Index state) {
    std::copy_n(output_deltas.from(row, 0).data, size_, deltas.from(state, 0).data);
  });

  const auto cell = is_lstm_ ? context.kernels.lstm_backward : context.kernels.gru_backward;
  for (Index step = sequences.steps() - 1; step >= 0; --step) {
    const Index before = sequences.before(step);
    const Index after = sequences.after(step);
    const Rows<float> gates = tape.gates.rows(0).from(after - sequences.count(), 0);
    const Rows<float> gate_deltas = all_gate_deltas.from(after - sequences.count(), 0);
    for (Index i = 0; i < sequences.width(step); ++i) {
      cell(
          {.gates = gates.from(i, 0).data,
           .before = states.from(before + i, 0).data,
           .after = states.from(after + i, 0).data,
           .width = width_},
          {.after = deltas.from(after + i, 0).data,
           .before = deltas.from(before + i, 0).data,
           .from_state = gate_deltas.from(i, 0).data,
           .from_input = input_deltas.from(tape.source_of(sequences.first_row(i) + step), 0).data});
    }
    if (step == 0) break;
    context.kernels.multiply({.a = gate_deltas,
                              .b = context.parameters.transpose_of(state_weights_),
                              .c = deltas.from(before, 0),
                              .rows = sequences.width(step),
                              .columns = width_,
                              .depth = state_weights_.columns,
                              .start = Start::add});
  }
}

}  // namespace canter::native
