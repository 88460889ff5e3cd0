#pragma once

#include <string_view>
#include <vector>

#include "tests/support/ir_testing.h"

// Small functions that tests of several primitives start from.
namespace cinter::schedule {

// For a function whose size is n: empty, shorter than a tile, whole tiles, and with a tail.
inline const std::vector<ScalarValues> kSizes = {{{"n", 0}}, {{"n", 1}}, {{"n", 8}}, {{"n", 11}}};

inline constexpr std::string_view kScale = R"(
  function scale(A: f32[6, 10], out B: f32[6, 10]) {
    for (i, 0, 6) for (j, 0, 10) ScheduleBlock(B) {
      vi, vj = axis.bind(i, j)
      B[vi, vj] = A[vi, vj] * 2.0
    }
  })";

// Two maps over a symbolic size, with a buffer between them.
inline constexpr std::string_view kChain = R"(
  function chain(A: f32[n, 8], out C: f32[n, 8]) {
    buffer B: f32[n, 8]
    for (i, 0, n) for (j, 0, 8) ScheduleBlock(B) {
      vi, vj = axis.bind(i, j)
      B[vi, vj] = A[vi, vj] * 2.0
    }
    for (i, 0, n) for (j, 0, 8) ScheduleBlock(C) {
      vi, vj = axis.bind(i, j)
      C[vi, vj] = B[vi, vj] + 1.0
    }
  })";

// Each element of C reads three of B.
inline constexpr std::string_view kStencil = R"(
  function stencil(A: f32[n + 2], out C: f32[n]) {
    buffer B: f32[n + 2]
    for (i, 0, n + 2) ScheduleBlock(B) { vi = axis.bind(i); B[vi] = A[vi] * 2.0 }
    for (i, 0, n) ScheduleBlock(C) { vi = axis.bind(i); C[vi] = B[vi] + B[vi + 1] + B[vi + 2] }
  })";

inline constexpr std::string_view kRowSums = R"(
  function row_sums(A: f32[6, 10], out B: f32[6]) {
    for (i, 0, 6) for (k, 0, 10) ScheduleBlock(B) {
      vi, reduce vk = axis.bind(i, k)
      init { B[vi] = 1.0 }
      B[vi] += A[vi, vk]
    }
  })";

inline constexpr std::string_view kMatmulRelu = R"(
  function matmul_relu(A: f32[6, 5], B: f32[5, 10], out D: f32[6, 10]) {
    buffer C: f32[6, 10]
    for (i, 0, 6) for (j, 0, 10) for (k, 0, 5) ScheduleBlock(matmul) {
      vi, vj, reduce vk = axis.bind(i, j, k)
      init { C[vi, vj] = 0.0 }
      C[vi, vj] += A[vi, vk] * B[vk, vj]
    }
    for (i, 0, 6) for (j, 0, 10) ScheduleBlock(relu) {
      vi, vj = axis.bind(i, j)
      D[vi, vj] = max(C[vi, vj], 0.0)
    }
  })";

// The sum and the sum of squares of each row, in one tuple.
inline constexpr std::string_view kMoments = R"(
  function moments(A: f32[4, 30], out Y: f32[4]) {
    reducer add_both((a, b), (c, d)) = (a + c, b + d) identity (0.0, 0.0)
    buffer S: f32[4]
    buffer Q: f32[4]
    for (i, 0, 4) for (k, 0, 30) ScheduleBlock(sums) {
      vi, reduce vk = axis.bind(i, k)
      init { S[vi] = 0.0; Q[vi] = 0.0 }
      (S, Q)[vi] add_both= (A[vi, vk], A[vi, vk] * A[vi, vk])
    }
    for (i, 0, 4) ScheduleBlock(Y) { vi = axis.bind(i); Y[vi] = S[vi] + Q[vi] }
  })";

// Each element needs the one above and to the right of it.
inline constexpr std::string_view kWavefront = R"(
  function wavefront(inout A: f32[7, 9]) {
    for (i, 0, 6) for (j, 0, 8) ScheduleBlock(A) {
      vi, vj = axis.bind(i, j)
      A[vi + 1, vj] = A[vi, vj + 1] + 1.0
    }
  })";

}  // namespace cinter::schedule
