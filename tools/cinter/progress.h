#pragma once

#include <string>

// One line on standard error that tells what the command is doing and for how long it has run. It
// appears only on a terminal, and only once a second has passed.
namespace cinter::cli {

// Safe to call from any thread.
void ShowProgress(std::string activity);

// Erases the line, so that something else can be printed. ShowProgress brings it back.
void HideProgress();

}  // namespace cinter::cli
