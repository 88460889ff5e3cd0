#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/gpu_kernel.h"
#include "base/signature.h"
#include "base/sym.h"

// Plain data, such as a Kernel or a Plan, as a protobuf message. A struct is a message whose fields
// are numbered in order, and so is a list, an optional value or a pointer. The encoding follows the
// structs' definitions, so a change to one of them calls for a new kFormatVersion. Older
// messages still read if the change only adds lists and optional values at a struct's end.
namespace cinter::runtime {

inline constexpr int kFormatVersion = 3;
inline constexpr int kOldestFormatVersion = 1;

struct Serialized {
  std::string message;
  // A message refers to weights by their place here, so that they can be stored aligned.
  std::vector<ConstantData> constants;
};

template <class T>
Serialized Serialize(const T& value);

// Makes new symbols. Throws Error if the message is not that of a T.
template <class T>
T Deserialize(std::string_view message, std::span<const ConstantData> constants = {});

namespace serialize_internal {

// References to the members of a struct. The first list of initialisers that fits counts them.
auto MembersOf(auto& value) {
  using T = std::remove_cvref_t<decltype(value)>;
  static_assert(!requires { T{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}; }, "too many");
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define CINTER_TIE(initialiser, ...)         \
  if constexpr (requires { initialiser; }) { \
    auto& [__VA_ARGS__] = value;             \
    return std::tie(__VA_ARGS__);            \
  } else
  // NOLINTEND(bugprone-macro-parentheses)
  // clang-format off
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}), a, b, c, d, e, f, g, h, i, j, k, l)
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}), a, b, c, d, e, f, g, h, i, j, k)
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}}), a, b, c, d, e, f, g, h, i, j)
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}, {}, {}, {}}), a, b, c, d, e, f, g, h, i)
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}, {}, {}}), a, b, c, d, e, f, g, h)
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}, {}}), a, b, c, d, e, f, g)
  CINTER_TIE((T{{}, {}, {}, {}, {}, {}}), a, b, c, d, e, f)
  CINTER_TIE((T{{}, {}, {}, {}, {}}), a, b, c, d, e)
  CINTER_TIE((T{{}, {}, {}, {}}), a, b, c, d)
  CINTER_TIE((T{{}, {}, {}}), a, b, c)
  CINTER_TIE((T{{}, {}}), a, b)
  if constexpr (std::is_empty_v<T>) { return std::tie(); }
  else { auto& [a] = value; return std::tie(a); }
  // clang-format on
#undef CINTER_TIE
}

template <class T>
concept Integer = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept Variant = requires(T value) { value.valueless_by_exception(); };
template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Pointer = requires(T value) { value.use_count(); };
template <class T>
concept List = requires(T value) { value.emplace_back(); };

// What the writers or readers of all the messages inside one value share.
struct Tables {
  std::vector<const SymAtom*> written;  // Symbols, in the order of their definitions.
  std::vector<Sym> read;
  std::vector<ConstantData> constants;
};

// Appends the fields of one message.
class Writer {
 public:
  Writer(std::string& message, Tables& tables) : out_(message), tables_(tables) {}

  template <class T>
  void Put(const T& value) {
    if constexpr (Integer<T>) {
      out_.add_sint64(NextField(), static_cast<int64_t>(value));
    } else {
      std::string message;
      Writer(message, tables_).PutParts(value);
      Put(message);
    }
  }
  void Put(const std::string& bytes) { out_.add_bytes(NextField(), bytes); }
  void Put(const std::vector<std::byte>& bytes);
  void Put(const ConstantData& constant);

  template <class T>
  void PutParts(const T& value) {
    if constexpr (std::ranges::range<T>) {
      for (const auto& element : value) Put(element);
    } else if constexpr (Optional<T> || Pointer<T>) {
      if (value) Put(*value);
    } else if constexpr (Variant<T>) {
      Put(value.index());
      std::visit([this](const auto& held) { this->Put(held); }, value);
    } else {
      std::apply([this](const auto&... member) { (this->Put(member), ...); }, MembersOf(value));
    }
  }
  void PutParts(const Sym& e);

 private:
  void PutAtom(const SymAtom& atom);
  uint32_t NextField();

  protozero::pbf_writer out_;
  Tables& tables_;
  uint32_t field_ = 0;
};

// Takes the fields of one message, in the order in which a Writer put them.
class Reader {
 public:
  Reader(std::string_view message, Tables& tables)
      : in_(message.data(), message.size()), tables_(tables) {}

  template <class T>
  void Take(T& value) {
    if constexpr (Integer<T>) {
      value = static_cast<T>(TakeInteger());
      if constexpr (std::is_same_v<T, DType>) Require(value <= DType::kFloat64);
    } else {
      Reader(TakeBytes(), tables_).TakeAll(value);
    }
  }
  void Take(std::string& bytes) { bytes = TakeBytes(); }
  void Take(std::vector<std::byte>& bytes);
  void Take(ConstantData& constant);

  template <class T>
  void TakeAll(T& value) {
    TakeParts(value);
    Require(AtEnd());
  }

 private:
  template <class T>
  void TakeParts(T& value) {
    if constexpr (List<T>) {
      while (!AtEnd()) Take(value.emplace_back());
    } else if constexpr (std::ranges::range<T>) {
      for (auto& element : value) Take(element);
    } else if constexpr (Optional<T>) {
      if (!AtEnd()) Take(value.emplace());
    } else if constexpr (Pointer<T>) {
      if (AtEnd()) return;
      auto held = std::make_shared<std::remove_const_t<typename T::element_type>>();
      Take(*held);
      value = std::move(held);
    } else if constexpr (Variant<T>) {
      TakeAlternative<0>(TakeInteger(), value);
    } else {
      std::apply([this](auto&... member) { (this->TakeMember(member), ...); }, MembersOf(value));
    }
  }
  void TakeParts(Sym& e);

  template <class T>
  void TakeMember(T& member) {
    if (!((Optional<T> || List<T>) && AtEnd())) Take(member);
  }

  template <size_t kIndex, class T>
  void TakeAlternative(int64_t index, T& variant) {
    if constexpr (kIndex == std::variant_size_v<T>) {
      Require(false);
    } else if (index == kIndex) {
      Take(variant.template emplace<kIndex>());
    } else {
      TakeAlternative<kIndex + 1>(index, variant);
    }
  }

  Sym TakeAtom();
  int64_t TakeInteger();
  std::string_view TakeBytes();
  void NextField(protozero::pbf_wire_type type);
  bool AtEnd() const { return in_.length() == 0; }
  static void Require(bool condition);

  protozero::pbf_reader in_;
  Tables& tables_;
  uint32_t field_ = 0;
};

[[noreturn]] void FailMalformed();

}  // namespace serialize_internal

template <class T>
Serialized Serialize(const T& value) {
  serialize_internal::Tables tables;
  std::string message;
  serialize_internal::Writer(message, tables).PutParts(value);
  return {std::move(message), std::move(tables.constants)};
}

template <class T>
T Deserialize(std::string_view message, std::span<const ConstantData> constants) try {
  serialize_internal::Tables tables = {.constants = {constants.begin(), constants.end()}};
  T value{};
  serialize_internal::Reader(message, tables).TakeAll(value);
  return value;
} catch (const protozero::exception&) {
  serialize_internal::FailMalformed();
}

}  // namespace cinter::runtime
