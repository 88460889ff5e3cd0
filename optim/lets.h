#pragma once

#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "cinn_ir/stmt.h"

namespace cinter::optim {

// Names values for a statement or an expression that is still to be built.
class Lets {
 public:
  // A variable that holds the value, or the value itself if it is a leaf.
  ir::Expr Add(const std::string& name, const ir::Expr& value) {
    if (value->args.empty() && value.op() != ir::Op::kLoad) return value;
    if (ir::AsConst(value)) return value;
    return lets_.emplace_back(ir::Var(name, value.dtype(), value.lanes()), value).first;
  }

  std::vector<ir::Expr> Add(const std::string& name, std::vector<ir::Expr> values) {
    for (ir::Expr& value : values) value = Add(name, value);
    return values;
  }

  ir::Stmt Around(ir::Stmt body) const {
    if (!body) return body;
    for (const auto& [var, value] : lets_ | std::views::reverse) {
      body = ir::LetStmt{var, value, std::move(body)};
    }
    return body;
  }

  ir::Expr Around(ir::Expr body) const {
    for (const auto& [var, value] : lets_ | std::views::reverse) body = ir::Let(var, value, body);
    return body;
  }

 private:
  std::vector<std::pair<ir::Expr, ir::Expr>> lets_;
};

}  // namespace cinter::optim
