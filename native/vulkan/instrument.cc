#include "vulkan/instrument.h"

#include <map>

namespace scoria::vulkan {
namespace {

// More numbers from the SPIR-V specification.
enum : uint16_t {
  TypeBool = 20,
  TypeFloat = 22,
  TypeVector = 23,
  TypePointer = 32,
  ConstantNull = 46,
  Variable = 59,
  LoadValue = 61,
  StoreValue = 62,
  AccessChain = 65,
  ConvertPtrToU = 117,
  ConvertUToPtr = 120,
  IAdd = 128,
  LogicalOr = 166,
  LogicalAnd = 167,
  LogicalNot = 168,
  UGreaterThanEqual = 174,
  ULessThanEqual = 178,
  SelectionMerge = 247,
  BranchAlways = 249,
  BranchConditional = 250,
  Return = 253,
};
constexpr uint32_t kPrivate = 6;
constexpr uint32_t kPushConstant = 9;
constexpr uint32_t kByAddress = 5349;
constexpr uint32_t kAligned = 2;

void append(Words& words, uint32_t opcode, const Words& operands) {
  words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
  words.insert(words.end(), operands.begin(), operands.end());
}

class Instrumenter {
 public:
  Instrumenter(std::span<const uint32_t> module, const PipelineKey& key)
      : module_(module), key_(key), nextId_(module[kIdBoundWord]), definitions_(nextId_) {
    forEachStatement(module, [&](uint32_t opcode, Statement words, size_t /*at*/) { survey(opcode, words); });
    void_ = type(OpTypeVoid, {});
    bool_ = type(TypeBool, {});
    word_ = type(OpTypeInt, {32, 0});
    long_ = type(OpTypeInt, {64, 0});
    for (uint32_t& flag : strayed_) flag = privateVariable(bool_);
    for (uint32_t i = 0; i < 2 * key.audit.ranges; ++i) bounds_.push_back(privateVariable(long_));
  }

  Words run() {
    const uint32_t entryPoint = nextId_++;
    Words head(module_.begin(), module_.begin() + kHeaderWords);
    forEachStatement(module_, [&](uint32_t opcode, Statement words, size_t /*at*/) {
      if (opcode == OpFunction || !code_.empty()) {
        if (opcode == LoadValue) check(words[3], false);
        if (opcode == StoreValue) check(words[1], true);
        code_.insert(code_.end(), words.begin(), words.end());
        return;
      }
      Words operands(words.begin() + 1, words.end());
      if (opcode == OpExecutionMode || opcode == OpExecutionModeId) operands[0] = entryPoint;
      if (opcode == OpEntryPoint) {
        main_ = std::exchange(operands[1], entryPoint);
        operands.insert(operands.end(), strayed_.begin(), strayed_.end());
        operands.insert(operands.end(), bounds_.begin(), bounds_.end());
      }
      append(head, opcode, operands);
    });
    wrapMain(entryPoint);
    head[kIdBoundWord] = nextId_;
    head.insert(head.end(), declarations_.begin(), declarations_.end());
    head.insert(head.end(), code_.begin(), code_.end());
    return head;
  }

 private:
  static uint32_t opcodeOf(Statement words) { return words.empty() ? 0 : words[0] & 0xffff; }
  static bool isType(uint32_t opcode) { return opcode >= OpTypeVoid && opcode <= OpTypeFunction; }

  void survey(uint32_t opcode, Statement words) {
    if (isType(opcode)) {
      definitions_[words[1]] = words;
      Words shape(words.begin() + 1, words.end());
      shape[0] = opcode;
      declared_.emplace(shape, words[1]);
    } else if (words.size() > 2 && words[1] < definitions_.size() && isType(opcodeOf(definitions_[words[1]]))) {
      // Decorations come before any type, so only a statement with a result gets here.
      definitions_[words[2]] = words;
      if (opcode == Variable && words[3] == kPushConstant) push_ = words[2];
    }
  }

  Statement typeOf(uint32_t value) const { return definitions_[definitions_[value][1]]; }

  bool comesFromPush(uint32_t value) const {
    const Statement definition = definitions_[value];
    const uint32_t opcode = opcodeOf(definition);
    if (opcode == AccessChain) return comesFromPush(definition[3]);
    // A pointer that the parameters hold is not one to the parameters.
    return opcode == LoadValue && typeOf(definition[3])[2] == kPushConstant;
  }

  uint32_t bytesOf(uint32_t typeId) const {
    const Statement shape = definitions_[typeId];
    const uint32_t opcode = opcodeOf(shape);
    require(opcode == OpTypeInt || opcode == TypeFloat || opcode == TypeVector, Status::Internal,
            "Vulkan audit: ", shaderName(key_.shader), " loads or stores something other than a number or a vector");
    return opcode == TypeVector ? shape[3] * bytesOf(shape[2]) : shape[2] / 8;
  }

  // The result's id goes at that place among the operands.
  uint32_t declare(uint32_t opcode, Words operands, int place) {
    Words shape = operands;
    shape.insert(shape.begin(), opcode);
    const auto [entry, isNew] = declared_.try_emplace(shape, nextId_);
    operands.insert(operands.begin() + place, entry->second);
    if (isNew) ++nextId_, append(declarations_, opcode, operands);
    return entry->second;
  }
  uint32_t type(uint32_t opcode, const Words& operands) { return declare(opcode, operands, 0); }
  uint32_t wordOf(uint32_t value) { return declare(OpConstant, {word_, value}, 1); }
  uint32_t longOf(uint32_t value) { return declare(OpConstant, {long_, value, 0}, 1); }
  uint32_t zeroOf(uint32_t typeId) { return declare(ConstantNull, {typeId}, 1); }

  uint32_t privateVariable(uint32_t typeId) {
    const uint32_t pointer = type(TypePointer, {kPrivate, typeId});
    const uint32_t zero = zeroOf(typeId);
    append(declarations_, Variable, {pointer, nextId_, kPrivate, zero});
    return nextId_++;
  }

  uint32_t compute(uint32_t opcode, uint32_t typeId, Words operands) {
    operands.insert(operands.begin(), {typeId, nextId_});
    append(code_, opcode, operands);
    return nextId_++;
  }

  uint32_t pointerTo(uint32_t typeId, uint32_t address, uint32_t offset) {
    const uint32_t sum = compute(IAdd, long_, {address, longOf(offset)});
    return compute(ConvertUToPtr, type(TypePointer, {kByAddress, typeId}), {sum});
  }

  // Whether those are the first bytes of the parameters, which stand in for an absent operand: see common.glsl.
  uint32_t isStandIn(uint32_t begin, uint32_t end) {
    constexpr uint32_t kStandInBytes = 16;
    const uint32_t first = addressOfParameters(), last = compute(IAdd, long_, {first, longOf(kStandInBytes)});
    const uint32_t above = compute(UGreaterThanEqual, bool_, {begin, first});
    return compute(LogicalAnd, bool_, {above, compute(ULessThanEqual, bool_, {end, last})});
  }

  // The host's half of the audit covers the parameters.
  void check(uint32_t pointer, bool writes) {
    if (definitions_[pointer].empty() || typeOf(pointer)[2] != kByAddress || comesFromPush(pointer)) return;
    const uint32_t begin = compute(ConvertPtrToU, long_, {pointer});
    const uint32_t end = compute(IAdd, long_, {begin, longOf(bytesOf(typeOf(pointer)[3]))});
    uint32_t inside = writes ? zeroOf(bool_) : isStandIn(begin, end);
    for (size_t i = 0; i < (writes ? key_.audit.written : key_.audit.ranges); ++i) {
      const uint32_t above = compute(UGreaterThanEqual, bool_, {begin, compute(LoadValue, long_, {bounds_[2 * i]})});
      const uint32_t below = compute(ULessThanEqual, bool_, {end, compute(LoadValue, long_, {bounds_[2 * i + 1]})});
      inside = compute(LogicalOr, bool_, {inside, compute(LogicalAnd, bool_, {above, below})});
    }
    const uint32_t flag = strayed_[writes ? 1 : 0];
    const uint32_t before = compute(LoadValue, bool_, {flag});
    append(code_, StoreValue, {flag, compute(LogicalOr, bool_, {before, compute(LogicalNot, bool_, {inside})})});
  }

  uint32_t addressOfParameters() {
    const uint32_t parameters = definitions_[typeOf(push_)[3]][2];
    const uint32_t member = compute(AccessChain, type(TypePointer, {kPushConstant, parameters}), {push_, wordOf(0)});
    return compute(ConvertPtrToU, long_, {compute(LoadValue, parameters, {member})});
  }

  // The new entry point loads the bounds, calls the old one, and reports.
  void wrapMain(uint32_t entryPoint) {
    append(code_, OpFunction, {void_, entryPoint, 0, type(OpTypeFunction, {void_})});
    append(code_, OpLabel, {nextId_++});
    const uint32_t parameters = addressOfParameters();
    const auto entry = [&](size_t i) {
      const auto offset = static_cast<uint32_t>(4 * size_t{key_.audit.table} + 8 * i);
      return compute(LoadValue, long_, {pointerTo(long_, parameters, offset), kAligned, 8});
    };
    for (size_t i = 0; i < bounds_.size(); ++i) append(code_, StoreValue, {bounds_[i], entry(i + 1)});
    compute(OpFunctionCall, void_, {main_});
    for (uint32_t i = 0; i < strayed_.size(); ++i) {
      const uint32_t strayed = compute(LoadValue, bool_, {strayed_[i]});
      const uint32_t report = nextId_++;
      const uint32_t after = nextId_++;
      append(code_, SelectionMerge, {after, 0});
      append(code_, BranchConditional, {strayed, report, after});
      append(code_, OpLabel, {report});
      const uint32_t field = pointerTo(word_, entry(0), 4 * i);
      append(code_, StoreValue, {field, wordOf(static_cast<uint32_t>(key_.shader) + 1), kAligned, 4});
      append(code_, BranchAlways, {after});
      append(code_, OpLabel, {after});
    }
    append(code_, Return, {});
    append(code_, OpFunctionEnd, {});
  }

  std::span<const uint32_t> module_;
  const PipelineKey& key_;
  uint32_t nextId_;
  std::vector<Statement> definitions_;  // of the module's own types and values, by id
  std::map<Words, uint32_t> declared_;  // ids by opcode and operands
  uint32_t push_ = 0;
  uint32_t main_ = 0;
  uint32_t void_ = 0;
  uint32_t bool_ = 0;
  uint32_t word_ = 0;
  uint32_t long_ = 0;
  std::array<uint32_t, 2> strayed_{};  // in reading, and in writing
  Words bounds_;
  Words declarations_;
  Words code_;
};

}  // namespace

Words instrument(std::span<const uint32_t> module, const PipelineKey& key) { return Instrumenter(module, key).run(); }

}  // namespace scoria::vulkan
