#pragma once

#include <string_view>

// The annotations by which a schedule asks something of a later pass. Most have the value 1.
namespace cinter::ir {

// On a loop: cut it into an unguarded body, and borders and tails that keep their guards.
inline constexpr std::string_view kPartitionAnnotation = "partition";
// On a block: its vector stores write past the caches, in a buffer of at least this many bytes.
inline constexpr std::string_view kStreamingAnnotation = "streaming";
// On a loop over tiles of rows: evaluate their product's right factor once, ahead of the loop.
inline constexpr std::string_view kUnpackAnnotation = "unpack";
// On a function: on a GPU, the last block to arrive finishes each grid reduction.
inline constexpr std::string_view kTicketAnnotation = "ticket";
// On a function: it is not lowered yet, and UnifyThreadBinding must leave it as it is.
inline constexpr std::string_view kUnloweredAnnotation = "unlowered";

}  // namespace cinter::ir
