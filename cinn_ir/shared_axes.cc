#include "cinn_ir/shared_axes.h"

#include <algorithm>
#include <numeric>

#include "cinn_ir/locality.h"

namespace cinter::ir {
namespace {

// Every spatial axis of every member, in classes of axes that loads tie together.
class AxisClasses {
 public:
  explicit AxisClasses(std::span<const Computation* const> members) {
    for (const Computation* member : members) {
      first_.push_back(static_cast<int>(parent_.size()));
      parent_.resize(parent_.size() + member->axes.size());
    }
    std::iota(parent_.begin(), parent_.end(), 0);
    crossed_.resize(parent_.size());
  }

  int ClassOf(int member, int position) const {
    int axis = first_[member] + position;
    while (parent_[axis] != axis) axis = parent_[axis];
    return axis;
  }

  void Join(int a, int b) {
    parent_[b] = a;
    crossed_[a] = crossed_[a] || crossed_[b];
  }

  // Some load reaches across the class's values.
  void MarkCrossed(int axis_class) { crossed_[axis_class] = true; }
  bool IsCrossed(int axis_class) const { return crossed_[axis_class]; }

 private:
  std::vector<int> first_;
  std::vector<int> parent_;
  std::vector<bool> crossed_;
};

AxisClasses ClassesOf(std::span<const Computation* const> members) {
  AxisClasses classes(members);
  for (int reader = 0; reader < members.size(); ++reader) {
    const std::vector<Sym>& axes = members[reader]->axes;
    for (const Expr& load : LoadsOf(*members[reader])) {
      const auto writes_it = [&](const Computation* member) {
        return std::ranges::count(member->outputs, load->buffer) > 0;
      };
      const auto writer =
          static_cast<int>(std::ranges::find_if(members, writes_it) - members.begin());
      if (writer == members.size()) continue;
      for (int d = 0; d < load->buffer.rank(); ++d) {
        const auto axis = std::ranges::find(axes, AsSym(load.arg(d)).value_or(0));
        if (axis != axes.end() && axis->extent() == members[writer]->axes[d].extent()) {
          classes.Join(classes.ClassOf(writer, d),
                       classes.ClassOf(reader, static_cast<int>(axis - axes.begin())));
        } else {
          classes.MarkCrossed(classes.ClassOf(writer, d));
        }
      }
    }
  }
  return classes;
}

}  // namespace

std::vector<SharedAxis> SharedAxesOf(std::span<const Computation* const> computations) {
  const AxisClasses classes = ClassesOf(computations);
  const int largest = LargestOf(computations);
  std::vector<SharedAxis> shared;
  for (int position = 0; position < computations[largest]->axes.size(); ++position) {
    const int wanted = classes.ClassOf(largest, position);
    SharedAxis axis;
    bool once_in_each = !classes.IsCrossed(wanted);
    for (int member = 0; member < computations.size() && once_in_each; ++member) {
      for (int a = 0; a < computations[member]->axes.size(); ++a) {
        if (classes.ClassOf(member, a) == wanted) axis.push_back(a);
      }
      once_in_each = axis.size() == member + 1;
    }
    if (once_in_each) shared.push_back(std::move(axis));
  }
  return shared;
}

bool IsShared(std::span<const SharedAxis> shared, int member, int position) {
  return std::ranges::any_of(shared,
                             [&](const SharedAxis& axis) { return axis[member] == position; });
}

bool HasStaticTiles(std::span<const Computation* const> computations,
                    std::span<const SharedAxis> shared) {
  for (int m = 0; m < computations.size(); ++m) {
    const std::vector<Sym> axes = AllAxesOf(*computations[m]);
    for (int a = 0; a < axes.size(); ++a) {
      if (!axes[a].extent().is_constant() && !IsShared(shared, m, a)) return false;
    }
  }
  return true;
}

std::vector<Sym> AxesOfMember(std::span<const SharedAxis> shared, int member,
                              const Computation& computation) {
  std::vector<Sym> axes;
  for (const SharedAxis& axis : shared) axes.push_back(computation.axes[axis[member]]);
  return axes;
}

int LargestOf(std::span<const Computation* const> computations) {
  const auto points = [](const Computation* computation) { return PointsOf(*computation); };
  return static_cast<int>(std::ranges::max_element(computations, {}, points) -
                          computations.begin());
}

}  // namespace cinter::ir
