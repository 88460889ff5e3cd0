#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "graph/onnx/operator.h"
#include "graph/ops/contractions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/gather.h"
#include "graph/ops/loops.h"

// RNN, GRU and LSTM. What the input adds to each step is one matrix product over all steps; the
// steps themselves are a function primitive, with the directions and the sequences in parallel.
namespace cinter::graph::onnx {
namespace {

// The sums of a tile fill eight of the widest registers, which keeps the multipliers busy.
constexpr int64_t kTileSums = 128;
constexpr int64_t kTileRows = 4;

using Activation = std::function<Expr(const Expr&)>;

// Those of each direction in turn. Each takes the alphas and betas that it needs from two lists.
std::vector<Activation> ActivationsOf(const Call& c, const std::vector<std::string_view>& defaults,
                                      int directions) {
  struct Formula {
    Expr (*apply)(const Expr& x, double alpha, double beta);
    std::optional<double> alpha;  // The defaults of the parameters that it has.
    std::optional<double> beta;
  };
  static const std::map<std::string, Formula> kFormulas = {
      {"relu", {[](const Expr& x, double, double) { return Relu(x); }}},
      {"tanh", {[](const Expr& x, double, double) { return Tanh(x); }}},
      {"sigmoid", {[](const Expr& x, double, double) { return Sigmoid(x); }}},
      {"softplus", {[](const Expr& x, double, double) { return Softplus(x); }}},
      {"softsign", {[](const Expr& x, double, double) { return Softsign(x); }}},
      {"affine", {[](const Expr& x, double a, double b) { return a * x + b; }, 1, 0}},
      {"scaledtanh", {[](const Expr& x, double a, double b) { return a * Tanh(b * x); }, 1, 1}},
      {"hardsigmoid", {HardSigmoid, 0.2, 0.5}},
      {"leakyrelu",
       {[](const Expr& x, double a, double) { return LeakyRelu(x, Like(x, a)); }, 0.01}},
      {"thresholdedrelu",
       {[](const Expr& x, double a, double) { return ThresholdedRelu(x, a); }, 1}},
      {"elu", {[](const Expr& x, double a, double) { return Elu(x, a); }, 1}},
  };
  const Attribute none;
  const auto list = [&](std::string_view name) { return c.Find(name) ? c.Find(name) : &none; };
  std::span<const double> alphas = list("activation_alpha")->floats;
  std::span<const double> betas = list("activation_beta")->floats;
  const auto take = [](std::span<const double>& given, std::optional<double> otherwise) {
    if (!otherwise || given.empty()) return otherwise.value_or(0);
    return std::exchange(given, given.subspan(1)).front();
  };
  const std::vector<std::string_view>& names =
      list("activations")->strings.empty() ? defaults : list("activations")->strings;
  std::vector<Activation> activations;
  for (size_t k = 0; k < defaults.size() * directions; ++k) {
    const std::string name(names[k % names.size()]);
    const auto found = kFormulas.find(absl::AsciiStrToLower(name));
    if (found == kFormulas.end()) Fail("activation '", name, "' is unknown");
    const Formula& formula = found->second;
    activations.emplace_back(std::bind(formula.apply, std::placeholders::_1,
                                       take(alphas, formula.alpha), take(betas, formula.beta)));
  }
  return activations;
}

// Whether both directions have the same activations, so that no step need choose between two.
bool ActivatesAlike(const Call& c) {
  if (c.Find("activation_alpha") || c.Find("activation_beta")) return false;
  if (!c.Find("activations")) return true;
  const std::span names = c.Find("activations")->strings;
  return std::ranges::equal(names.first(names.size() / 2), names.subspan(names.size() / 2));
}

// What all tasks of one node read.
struct Layer {
  const Call& call;
  std::vector<bool> is_backward;  // For each direction.
  std::vector<Activation> activations;
  int64_t size;    // Of the hidden state.
  Tensor inputs;   // [steps, batch, directions * gates * size], with their bias.
  Tensor weights;  // [directions, gates * size, size]
  Tensor bias;     // [directions, gates * size], of the recurrence.
  Tensor lengths;  // [batch], or null if each sequence takes every step.
};

// One direction of a few sequences, which go through the steps together and share each weight.
struct Task {
  const Layer& layer;
  Sym direction;
  Sym first;                       // Its first sequence.
  Sym count;                       // How many of the rows below stand for a sequence.
  std::vector<ir::Buffer> states;  // Each [rows, size]; the hidden state is the first.
  ir::Buffer gates;                // [rows, gates * size]
  Sym step;
};

// One element of one sequence's state, in one step.
struct Unit {
  Sym Column(int gate) const { return gate * task.layer.size + index; }
  Cell State(int k) const { return {task.states[k], {row, index}}; }
  Expr Input(int gate) const {
    const Sym column = task.direction * task.layer.weights.dim(1) + Column(gate);
    return task.layer.inputs.Load({time, task.first + row, column});
  }
  Expr Recurrent(int gate) const {
    return Cell(task.gates, {row, Column(gate)}).Get() +
           task.layer.bias.At({task.direction, Column(gate)});
  }
  Expr Total(int gate) const { return Input(gate) + Recurrent(gate); }

  Expr Activate(int k, const Expr& x) const {
    const Layer& layer = task.layer;
    if (layer.is_backward.size() == 1 || ActivatesAlike(layer.call)) return layer.activations[k](x);
    return Select(ir::Eq(task.direction, Sym(0)), layer.activations[k](x),
                  layer.activations[layer.activations.size() / 2 + k](x));
  }
  Expr ActivateGate(int k, const Expr& x) const {
    const Call& c = task.layer.call;
    return Activate(k, c.Find("clip") ? Clamp(x, -c.Float("clip", 0), c.Float("clip", 0)) : x);
  }

  const Task& task;
  Sym row;
  Expr time;
  Sym index;
};

// Visits the units of the sequences that have not ended.
Stmt ForEachUnit(const Task& task, absl::FunctionRef<Stmt(const Unit&)> body) {
  const Layer& layer = task.layer;
  const Expr is_backward = layer.is_backward.size() > 1 ? ir::Eq(task.direction, Sym(1))
                                                        : ir::Bool(layer.is_backward[0]);
  return Loop(task.count, [&](const Sym& row) {
    const Expr length =
        layer.lengths ? layer.lengths.At({task.first + row}) : Expr(layer.inputs.dim(0));
    const auto units = [&](const Expr& time) {
      return VectorLoop(layer.size, [&](const Sym& j) { return body({task, row, time, j}); });
    };
    return When(Lt(task.step, length),
                Given(Select(is_backward, length - Expr(task.step + 1), task.step), units));
  });
}

// Sets `panels` runs of `width` columns of the gates, from column `start`, to `vectors` times their
// weights. Each panel of weights is packed to be read in order, and its sums stay in registers.
Stmt ProjectPanels(const Task& task, const ir::Buffer& vectors, int64_t start, int64_t panels,
                   int64_t width) {
  if (panels == 0 || width == 0) return {};
  const Tensor weights = task.layer.weights;
  const Tensor packed = weights.builder().View(
      {weights.dim(0), panels, weights.dim(2), width},
      [&](const Index& i) { return weights.At({i[0], start + i[1] * width + i[3], i[2]}); });
  const ir::Buffer sums("sums", vectors.dtype(), {vectors.shape()[0], width}, ir::Scope::kLocal);
  const auto for_each_sum = [&](absl::FunctionRef<Stmt(const Cell&, const Sym&, const Sym&)> body) {
    const auto columns = [&](const Sym& row) {
      return VectorLoop(
          width, [&](const Sym& j) { return body({sums, {row, j}}, row, j); },
          ir::LoopKind::kUnrolled);
    };
    return Loop(sums.shape()[0], columns, ir::LoopKind::kUnrolled);
  };
  return Loop(panels, [&](const Sym& panel) -> Stmt {
    const Stmt clear = for_each_sum(
        [&](const Cell& sum, auto&&, auto&&) { return sum.Set(ir::Int(sums.dtype(), 0)); });
    const Stmt add = Loop(weights.dim(2), [&](const Sym& k) {
      return for_each_sum([&](const Cell& sum, const Sym& row, const Sym& j) {
        return sum.Set(sum.Get() + Cell(vectors, {row, k}).Get() *
                                       Widen(packed.At({task.direction, panel, k, j})));
      });
    });
    const Stmt store = for_each_sum([&](const Cell& sum, const Sym& row, const Sym& j) {
      return Cell(task.gates, {row, start + panel * width + j}).Set(sum.Get());
    });
    return ir::Allocate{sums, ir::Sequence({clear, add, store})};
  });
}

// Sets `count` gates from `first` to `vectors` times their weights.
Stmt Project(const Task& task, const ir::Buffer& vectors, int first, int count) {
  const int64_t width = kTileSums / std::bit_ceil<uint64_t>(vectors.shape()[0].value());
  const int64_t start = first * task.layer.size;
  const int64_t columns = count * task.layer.size;
  const int64_t rest = columns % width;
  return ir::Sequence({ProjectPanels(task, vectors, start, columns / width, width),
                       ProjectPanels(task, vectors, start + columns - rest, 1, rest)});
}

Stmt RnnStep(const Task& task) {
  const auto update = [](const Unit& u) { return u.State(0).Set(u.ActivateGate(0, u.Total(0))); };
  return ir::Sequence({Project(task, task.states[0], 0, 1), ForEachUnit(task, update)});
}

Stmt GruStep(const Task& task) {
  enum : uint8_t { kUpdate, kReset, kHidden };
  const bool resets_last = task.layer.call.Flag("linear_before_reset");
  const auto reset = [](const Unit& u) { return u.ActivateGate(0, u.Total(kReset)); };
  const Stmt update = ForEachUnit(task, [&](const Unit& u) {
    const Expr recurrent = resets_last ? reset(u) * u.Recurrent(kHidden) : u.Recurrent(kHidden);
    const Expr candidate = u.ActivateGate(1, u.Input(kHidden) + recurrent);
    const Expr kept = u.ActivateGate(0, u.Total(kUpdate));
    return u.State(0).Set((1.0 - kept) * candidate + kept * u.State(0).Get());
  });
  const ir::Buffer& hidden = task.states[0];
  if (resets_last) return ir::Sequence({Project(task, hidden, 0, 3), update});

  const ir::Buffer damped("damped", hidden.dtype(), hidden.shape(), ir::Scope::kShared);
  const Stmt clear = Loops(hidden.shape(), [&](const Index& i) {
    return Cell(damped, AsExprs(i)).Set(ir::Int(hidden.dtype(), 0));
  });
  const Stmt damp = ForEachUnit(task, [&](const Unit& u) {
    return Cell(damped, {u.row, u.index}).Set(reset(u) * u.State(0).Get());
  });
  return ir::Allocate{damped, ir::Sequence({Project(task, hidden, 0, 2), clear, damp,
                                            Project(task, damped, kHidden, 1), update})};
}

Stmt LstmStep(const Task& task) {
  enum : uint8_t { kInput, kOutput, kForget, kCell };
  const Call& c = task.layer.call;
  const Tensor peepholes =
      c.Has(7) ? Reshape(c[7], {task.layer.weights.dim(0), 3 * task.layer.size}) : Tensor();
  const auto update = [&](const Unit& u) {
    const Cell cell = u.State(1);
    const auto gate = [&](int g) {
      if (!peepholes) return u.ActivateGate(0, u.Total(g));
      const Expr peephole = Widen(peepholes.At({task.direction, u.Column(g)}));
      return u.ActivateGate(0, u.Total(g) + peephole * cell.Get());
    };
    const Expr input = gate(kInput);
    const Expr forget = c.Flag("input_forget") ? 1.0 - input : gate(kForget);
    return ir::Sequence({cell.Set(forget * cell.Get() + input * u.ActivateGate(1, u.Total(kCell))),
                         u.State(0).Set(gate(kOutput) * u.Activate(2, cell.Get()))});
  };
  return ir::Sequence({Project(task, task.states[0], 0, 4), ForEachUnit(task, update)});
}

struct CellKind {
  int gates;
  int states;
  std::vector<std::string_view> activations;
  Stmt (*step)(const Task&);
};

// With `layout` set, the batch axis comes first instead of last but one.
Tensor BatchLastButOne(const Call& c, Tensor x) {
  return c.Flag("layout") ? Transpose(x, {1, 0, 2}) : x;
}

// State `k` before the first step, as [directions, batch, size].
Tensor FirstState(const Layer& layer, int k) {
  const Call& c = layer.call;
  const Shape shape = {layer.weights.dim(0), layer.inputs.dim(1), layer.size};
  return c.Has(5 + k) ? Reshape(BatchLastButOne(c, c[5 + k]), shape)
                      : c.builder().Full(shape, ir::Int(layer.inputs.dtype(), 0));
}

// Takes a task from its first states to its last, and records each hidden state in `history`.
Stmt RunTask(const CellKind& kind, Task task, const ir::Buffer& history,
             std::span<const ir::Buffer> last_states) {
  const auto for_each_state = [&](const Sym& rows,
                                  absl::FunctionRef<Stmt(int, const Sym&, const Sym&)> body) {
    std::vector<Stmt> loops;
    loops.reserve(kind.states);
    for (int k = 0; k < kind.states; ++k) {
      loops.push_back(Loop(rows, [&](const Sym& row) {
        return VectorLoop(task.layer.size, [&](const Sym& j) { return body(k, row, j); });
      }));
    }
    return ir::Sequence(loops);
  };
  const Stmt start =
      for_each_state(task.gates.shape()[0], [&](int k, const Sym& row, const Sym& j) {
        const Index source = {task.direction, task.first + Min(row, task.count - 1), j};
        return Cell(task.states[k], {row, j}).Set(Widen(FirstState(task.layer, k).At(source)));
      });
  const auto record = [&](const Unit& u) {
    return Cell(history, {u.time, task.first + u.row, task.direction, u.index})
        .Set(u.State(0).Get());
  };
  const Stmt steps = Loop(history.shape()[0], [&](const Sym& step) {
    task.step = step;
    return ir::Sequence({kind.step(task), ForEachUnit(task, record)});
  });
  const Stmt finish = for_each_state(task.count, [&](int k, const Sym& row, const Sym& j) {
    return Cell(last_states[k], {task.direction, task.first + row, j})
        .Set(Cell(task.states[k], {row, j}).Get());
  });
  Stmt body = ir::Allocate{task.gates, ir::Sequence({start, steps, finish})};
  for (const ir::Buffer& state : task.states) body = ir::Allocate{state, body};
  return body;
}

// Gives the hidden states as [steps, batch, directions, size], the order in which a next layer
// reads them, and then the last of each state as [directions, batch, size].
std::vector<Tensor> RunLayer(const CellKind& kind, const Layer& layer) {
  Builder& builder = layer.call.builder();
  const DType dtype = layer.inputs.dtype();
  const Sym& batch = layer.inputs.dim(1);
  const Sym& directions = layer.weights.dim(0);
  const Shape history = {layer.inputs.dim(0), batch, directions, layer.size};
  const Tensor zeros = builder.Full(history, ir::Int(dtype, 0));
  if (Product(history) == 0) {
    std::vector<Tensor> results = {zeros};
    for (int k = 0; k < kind.states; ++k) results.push_back(FirstState(layer, k));
    return results;
  }
  const int64_t rows = std::min(batch.upper(), kTileRows);
  std::vector<ir::Buffer> outputs = {builder.NewBuffer(dtype, history)};
  Task task{.layer = layer,
            .gates = builder.NewBuffer(dtype, {rows, kind.gates * layer.size}, ir::Scope::kShared)};
  for (int k = 0; k < kind.states; ++k) {
    outputs.push_back(builder.NewBuffer(dtype, {directions, batch, layer.size}));
    task.states.push_back(builder.NewBuffer(dtype, {rows, layer.size}, ir::Scope::kShared));
  }
  // The steps after the end of a sequence give zeros.
  const Stmt clear = layer.lengths ? CopyInto(outputs[0], zeros) : Stmt();
  const Stmt tasks = ParallelLoops({directions * CeilDiv(batch, rows)}, [&](const Index& i) {
    task.direction = Mod(i[0], directions);
    task.first = FloorDiv(i[0], directions) * rows;
    task.count = Min(batch - task.first, rows);
    return RunTask(kind, task, outputs[0], std::span(outputs).subspan(1));
  });
  return builder.Function(outputs, ir::Sequence({clear, tasks}));
}

Layer LayerOf(const Call& c, const CellKind& kind) {
  const auto is_backward = c.Choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const int directions = is_backward.size();
  const Tensor x = BatchLastButOne(c, c[0]);
  const int64_t size = c.shapes().Fix(c[2].dim(2));
  const int64_t width = kind.gates * size;
  if (x.rank() != 3) Fail("the input has rank ", x.rank(), ", not 3");
  const Shape both_biases = {directions, 2 * width};
  const std::vector<Tensor> biases =
      Split(Widen(c.Has(3) ? Reshape(c[3], both_biases)
                           : c.builder().Full(both_biases, ir::Int(x.dtype(), 0))),
            1, {width, width});
  const Tensor product = MatMul(x, Reshape(c[1], {directions * width, x.dim(2)}), {.b = true});
  return {.call = c,
          .is_backward = is_backward,
          .activations = ActivationsOf(c, kind.activations, directions),
          .size = size,
          .inputs = product + Reshape(biases[0], {directions * width}),
          .weights = Reshape(c[2], {directions, width, size}),
          .bias = biases[1],
          .lengths = c.Has(4) ? CheckedLengths(Reshape(c[4], {x.dim(1)}), x.dim(0)) : Tensor()};
}

std::vector<Tensor> Recur(const Call& c, const CellKind& kind) {
  std::vector<Tensor> outputs = RunLayer(kind, LayerOf(c, kind));
  for (Tensor& output : outputs) {
    const Ints history_order = c.Flag("layout") ? Ints{1, 0, 2, 3} : Ints{0, 2, 1, 3};
    output = Cast(c[0].dtype(), output.rank() == 4 ? Transpose(output, history_order)
                                                   : BatchLastButOne(c, output));
  }
  return outputs;
}

}  // namespace

std::span<const Operator> RecurrentOperators() {
  static const Operator kOperators[] = {
      {"GRU", [](const Call& c) { return Recur(c, {3, 1, {"Sigmoid", "Tanh"}, GruStep}); }},
      {"LSTM",
       [](const Call& c) { return Recur(c, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmStep}); }},
      {"RNN", [](const Call& c) { return Recur(c, {1, 1, {"Tanh"}, RnnStep}); }},
  };
  return kOperators;
}

}  // namespace cinter::graph::onnx
