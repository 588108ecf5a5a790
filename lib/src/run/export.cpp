#include "canter/run/export.hpp"

#include <set>

#include "canter/core/atomic_file.hpp"
#include "canter/core/paths.hpp"
#include "canter/nn/layer_list.hpp"
#include "canter/policy/neural_policy.hpp"
#include "run/export_text.hpp"

namespace canter {
namespace {

/// With enough digits to give the same float back.
std::string literal(float value) { return fmt::format("{:.8e}F", value); }

std::string exact_literal(double value) {
  if (is_finite(static_cast<float>(value))) return fmt::format("{:.16e}", value);
  return value > 0 ? "unbounded" : "-unbounded";
}

std::string literals(std::span<const float> values) {
  return fmt::format("{{{}}}", fmt::join(values | std::views::transform(literal), ", "));
}

std::string literals(const std::vector<double>& values) {
  return fmt::format("{{{}}}", fmt::join(values | std::views::transform(exact_literal), ", "));
}

/// Quoted, in ASCII and on one line, so that no name can end the comment that it is in.
std::string in_comment(const std::string& name) {
  return Json(name).dump(-1, ' ', true, Json::error_handler_t::replace);
}

void check_namespace(const std::string& name) {
  constexpr std::string_view taken =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t "
      "char16_t char32_t class "
      "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit "
      "continue decltype default "
      "delete do double dynamic_cast else enum explicit export extern false float for friend goto "
      "if inline int long main "
      "mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected "
      "public register "
      "reinterpret_cast requires return short signed sizeof static static_assert static_cast std "
      "struct switch template "
      "this thread_local throw true try typedef typeid typename union unsigned using virtual void "
      "volatile wchar_t while xor xor_eq ";
  const auto is_word = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_');
  };
  if (name.empty() || (name[0] >= '0' && name[0] <= '9') || !std::ranges::all_of(name, is_word) ||
      taken.find(" " + name + " ") != std::string_view::npos) {
    fail("{} cannot be the name of a C++ namespace", in_comment(name));
  }
}

struct Code {
  std::set<std::string_view> functions;  ///< of export_text.hpp
  std::string constants;
  std::string steps;  ///< the body of `forward`
  int indent = 2;

  template <class... Arguments>
  void step(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    steps += std::string(indent, ' ') + fmt::format(format, std::forward<Arguments>(arguments)...) +
             '\n';
  }
};

/// Writes the network's inputs, as `input0` and so on. Returns the size of an observation.
Index add_inputs(const NetworkSpec& network, const Space& observation, const Json& recipe,
                 Code& code) {
  for (int i = 0; const NetworkSpec::Input& input : network.inputs)
    code.step("float input{}[{}] = {{}};", i++, input.size);
  std::vector<Index> filled(network.inputs.size());
  Index first = 0;
  for (std::size_t field = 0; const auto& [path, space] : observation.fields()) {
    const Json& part = recipe["fields"][field];
    const int number = part["input"];
    if (const auto& image = network.inputs[number].image) {
      const Json& layout = part["layout"];
      const std::vector<float> stretch = part["stretch"].is_null()
                                             ? std::vector<float>()
                                             : part["stretch"].get<std::vector<float>>();
      code.functions.insert(export_text::pixels);
      code.constants +=
          fmt::format("inline constexpr Image field{}{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}}};\n",
                      field, space.size(), image->height * image->width, image->channels,
                      layout["channels"].get<Index>(), layout["channels_first"].get<bool>(),
                      !stretch.empty(), space.dtype() == DType::uint8, literals(stretch),
                      literal(image->shift), literal(image->scale));
    } else {
      code.functions.insert(export_text::features);
      code.constants += fmt::format("inline constexpr Feature field{}[] = {{\n", field);
      for (std::size_t i = 0; i < part["number"].size(); ++i) {
        const bool is_precise = part["precise"];
        const auto rounded = [&](const Json& value) {  // as the policy rounds it
          return exact_literal(is_precise || part["scale"][i] == 0 ? value.get<double>()
                                                                   : value.get<float>());
        };
        code.constants +=
            fmt::format("    {{{}, {}, {}, {}, {}}},\n", part["number"][i].get<Index>(),
                        rounded(part["shift"][i]), rounded(part["scale"][i]),
                        part["limit"].is_null() ? "unbounded" : rounded(part["limit"]), is_precise);
      }
      code.constants += "};\n";
    }
    code.step("encode(field{}, observation + {}, input{} + {});", field++, first, number,
              filled[number]);
    filled[number] += part.contains("number") ? std::ssize(part["number"]) : space.size();
    first += space.size();
  }
  if (const Json& id = recipe["id"]; !id.is_null()) {
    const int number = id["input"];
    code.step("input{}[{}] = 1;  // the agent's id", number,
              filled[number] + id["place"].get<Index>());
  }
  return first;
}

/// Declares a layer's parameters, and returns them as arguments.
std::string add_parameters(const NetworkLayer& layer, const NamedTensors& all, Code& code) {
  std::vector<std::string> names;
  for (const auto& [name, shape] : layer.parameters()) {
    const Tensor& values = all.at(name);
    if (!all_finite(values.values<float>()))
      fail<NumericError>("'{}' has a weight that is not finite", layer.name);
    std::ranges::replace(names.emplace_back(name), '.', '_');
    code.constants += fmt::format("inline constexpr float {}[{}]", names.back(), values.rows());
    if (shape.size() == 1) {
      code.constants += fmt::format(" = {};\n", literals(values.values<float>()));
      continue;
    }
    code.constants += fmt::format("[{}] = {{\n", values.width());
    for (Index row = 0; row < values.rows(); ++row)
      code.constants += fmt::format("    {},\n", literals(values.row<float>(row)));
    code.constants += "};\n";
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Writes one frame's inputs side by side into `joined`, each image through its convolutions.
void add_joined_inputs(const NetworkSpec& spec, std::span<const NetworkLayer> layers,
                       const NamedTensors& parameters, Code& code) {
  code.step("float joined[{}];", spec.input_size());
  Index column = 0;
  for (int i = 0; i < std::ssize(spec.inputs); ++i) {
    Index size = spec.inputs[i].frame_size();
    std::string last = spec.inputs[i].frames > 0 ? fmt::format("input{} + frame * {}", i, size)
                                                 : fmt::format("input{}", i);
    for (int k = 0; const NetworkLayer& layer : layers) {
      if (layer.image != i) continue;
      const std::string next = fmt::format("image{}_{}", i, k++);
      size = layer.out_height() * layer.out_width() * layer.outputs;
      code.functions.insert(export_text::convolution);
      code.step("float {}[{}];", next, size);
      code.step("convolve<{}, {}, {}, {}, {}>({}, {}, {});", layer.height, layer.width,
                layer.window.kernel, layer.window.stride, layer.window.padding,
                add_parameters(layer, parameters, code), std::exchange(last, next), next);
    }
    code.step("std::copy_n({}, {}, joined + {});", last, size,
              std::exchange(column, column + size));
  }
}

void check_built_in(std::span<const NetworkLayer> layers, const NamedTensors& parameters) {
  std::size_t found = 0;
  bool has_all = true;
  for (const NetworkLayer& layer : layers) {
    for (const auto& [name, shape] : layer.parameters()) {
      has_all = has_all && parameters.contains(name) && parameters.at(name).shape() == shape;
      ++found;
    }
  }
  if (!has_all || found != parameters.size())
    fail("a module of your own cannot be exported as a header");
}

void add_network(const Network& network, Code& code) {
  using enum NetworkLayer::Kind;
  const NetworkSpec& spec = network.spec();
  const NamedTensors parameters = network.parameters();
  const std::vector<NetworkLayer> layers = layers_of(spec);
  check_built_in(layers, parameters);

  const bool reads_frames = spec.memory && !spec.memory->carried;
  if (reads_frames) {
    code.step("float state[{}] = {{}};", 2 * spec.memory->size);
    code.step("for (int frame = 0; frame < {}; ++frame) {{", std::max<Index>(1, spec.frames()));
    code.indent += 2;
  }
  add_joined_inputs(spec, layers, parameters, code);
  std::string last = "joined";
  const bool is_dueling = spec.heads[0].name == "advantage";
  for (int count = 0; const NetworkLayer& layer : layers) {
    const bool is_first_head = layer.name == spec.heads[0].name;
    if (layer.kind == convolution || (layer.kind == head && !is_first_head && !is_dueling))
      continue;
    const std::string own = add_parameters(layer, parameters, code);
    if (layer.is_recurrent()) {
      code.functions.insert(layer.kind == lstm ? export_text::lstm : export_text::gru);
      const std::string state = reads_frames ? "state" : "memory.state";
      code.step("{}({}, {}, {});", layer.kind == lstm ? "lstm" : "gru", own,
                std::exchange(last, state), state);
      code.indent = 2;
      if (reads_frames) code.step("}}");
    } else if (layer.kind == layer_norm) {
      code.functions.insert(export_text::layer_norm);
      code.step("normalize({}, {}, {});", own, literal(NetworkLayer::norm_epsilon), last);
    } else {
      const std::string next = layer.kind == dense ? fmt::format("x{}", count++)
                               : is_first_head     ? "out"
                                                   : "value";
      if (!is_first_head) code.step("float {}[{}];", next, layer.outputs);
      code.step("linear({}, {}, {});", own, last, next);
      if (layer.kind == dense) last = next;
    }
    if (layer.activation) {
      code.step("for (float& x : {}) x = {};", last,
                layer.activation == Activation::relu ? "(std::max)(x, 0.0F)" : "std::tanh(x)");
    }
  }
  if (is_dueling) code.steps += export_text::dueling;
}

void add_action_parts(const ActionLayout& layout, Code& code) {
  const ActionLayout narrowed(layout.space().narrowed());
  code.constants +=
      fmt::format("inline constexpr bool is_whole = {};\ninline constexpr Part parts[] = {{\n",
                  std::ranges::all_of(layout.parts(), &ActionLayout::Part::is_whole));
  for (Index i = 0; const ActionLayout::Part& part : layout.parts()) {
    const ActionLayout::Part& rounded = narrowed.parts()[i++];
    const ActionLayout::Part& inward = rounded.low <= rounded.high ? rounded : part;
    code.constants += fmt::format("    {{{}, {}, {}, {}, {}}},\n", part.output, part.count,
                                  part.is_whole, literals(std::vector{part.low, inward.low}),
                                  literals(std::vector{part.high, inward.high}));
  }
  code.constants += "};\n";
}

/// For the inputs and every layer's outputs, and a patch or a cell's gates.
Index stack_kilobytes(const NetworkSpec& spec) {
  Index floats = spec.input_size();
  for (const NetworkSpec::Input& input : spec.inputs) floats += input.size;
  for (const NetworkLayer& layer : layers_of(spec)) {
    floats += layer.image >= 0 ? layer.out_height() * layer.out_width() * layer.outputs +
                                     layer.inputs * layer.window.kernel * layer.window.kernel
                               : layer.outputs * (layer.is_recurrent() ? 2 * layer.gates() + 2 : 1);
  }
  return 1 + floats / 250;
}

/// Where each array of a space begins among its numbers.
std::string field_comments(const Space& space) {
  std::string lines;
  for (Index first = 0; const auto& [path, field] : space.fields()) {
    lines += fmt::format("//   from {}: {}{}\n", first, path.empty() ? "" : in_comment(path) + ", ",
                         field.describe());
    first += field.size();
  }
  return lines;
}

}  // namespace

std::string generate_header(const Policy& policy, const ExportOptions& options) {
  check_namespace(options.name);
  const auto* neural = policy.as_neural();
  if (neural == nullptr) fail("only a built-in policy can be exported");
  const Json recipe = neural->recipe(options.agent);
  const AgentSpec& agent = neural->spec().agents[options.agent];
  const Network& network = *neural->networks(neural->groups()[options.agent]).networks[0];
  Code code;
  const Index observation_size = add_inputs(network.spec(), agent.observation, recipe, code);
  add_network(network, code);
  if (const Index squashed = recipe["squashed"]; squashed > 0)
    code.step("for (int i = output_size - {}; i < output_size; ++i) out[i] = std::tanh(out[i]);",
              squashed);
  add_action_parts(neural->action_scale(options.agent).layout(), code);
  for (const char* part : {"shift", "scale"}) {
    code.constants += fmt::format("inline constexpr double output_{}s[] = {};\n", part,
                                  literals(recipe["outputs"][part].get<std::vector<double>>()));
  }
  const Index memory_size = network.spec().memory_size();
  const auto with_memory = [&](const std::string& text) { return memory_size > 0 ? text : ""; };
  using fmt::arg;
  return fmt::format(
      fmt::runtime(export_text::header), arg("agent", in_comment(agent.name)),
      arg("fields", field_comments(agent.observation)), arg("name", options.name),
      arg("observation_size", observation_size), arg("output_size", network.spec().heads[0].size),
      arg("action_size", agent.action.size()), arg("stack", stack_kilobytes(network.spec())),
      arg("memory_type", with_memory(fmt::format(export_text::memory, memory_size))),
      arg("by_value", with_memory("Memory memory, ")),
      arg("by_reference", with_memory("Memory& memory, ")), arg("memory", with_memory("memory, ")),
      arg("keep", with_memory("  const Memory before = memory;\n")),
      arg("restore", with_memory("  if (!is_finite) memory = before;\n")),
      arg("functions", fmt::join(code.functions, "")), arg("constants", code.constants),
      arg("steps", code.steps), arg("action_fields", field_comments(agent.action)));
}

void export_header(const std::filesystem::path& path, const Policy& policy,
                   const ExportOptions& options) {
  const std::string text = generate_header(policy, options);
  require_text(expand_home(path), "a header to replace");
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace canter
