// Reverse-mode differentiation of pointwise programs. Every elementwise gradient comes from these rules.
#include <numbers>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

// The share of g that goes to argument `which` of y = code(a, b).
Expr share(Code code, int which, Expr g, Expr y, Expr a, Expr b) {
  const bool first = which == 0;
  switch (code) {
    case Code::Cast: return cast(g, a.type());
    case Code::Neg: return -g;
    case Code::Abs: return g * sign(a);
    case Code::Sqrt: return g * (0.5 / y);
    case Code::Exp: return g * y;
    case Code::Log: return g / a;
    case Code::Tanh: return g * ((1 - y) * (1 + y));
    case Code::Sigmoid: return g * (y * (1 - y));
    case Code::Erf: return g * (exp(-(a * a)) * (2 * std::numbers::inv_sqrtpi));
    case Code::Sin: return g * cos(a);
    case Code::Cos: return -(g * sin(a));
    case Code::Add: return g;
    case Code::Sub: return first ? g : -g;
    case Code::Mul: return g * (first ? b : a);
    case Code::Div: return first ? g / b : -(g / b * y);
    case Code::Rem: return first ? g : -(g * sign(a / b) * compute(Code::Floor, abs(a / b)));
    case Code::Pow: return g * (first ? b * pow(a, b - 1) : log(select(equal(a, 0), 1, a)) * y);
    case Code::Atan2: return g * ((first ? b : -a) / (a * a + b * b));
    case Code::Max:
    case Code::Min: return select(equal(first ? a : b, y), select(equal(a, b), g * 0.5, g), 0);
    case Code::Select: return which == 1 ? select(a, g, 0) : select(a, 0, g);
    default: return {};
  }
}

}  // namespace

void differentiate(Program& program, std::vector<Expr>& adjoints) {
  for (int value = static_cast<int>(adjoints.size()) - 1; value >= 0; --value) {
    if (!adjoints[value]) continue;
    const Instruction instruction = program.code[value];
    for (int which = 0; which < arityOf(instruction.code); ++which) {
      const int arg = instruction.args[which];
      if (!isFloat(program.typeOf(arg))) continue;
      const Expr part = share(instruction.code, which, adjoints[value], {&program, value},
                              {&program, instruction.args[0]}, {&program, instruction.args[1]});
      if (part) adjoints[arg] = adjoints[arg] ? adjoints[arg] + part : part;
    }
  }
}

}  // namespace scoria::ops
