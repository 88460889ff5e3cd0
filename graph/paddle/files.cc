#include "graph/paddle/files.h"

#include <absl/strings/str_join.h>

#include <filesystem>
#include <set>

#include "base/error.h"

namespace cinter::graph::paddle {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

fs::path Beside(fs::path path, const char* ending) { return path.replace_extension(ending); }

// A folder may hold other JSON files, so a model is known by its weights.
fs::path OnlyWeightsIn(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    if (file.extension() == ".pdiparams") names.insert(file.filename());
  }
  if (error) Fail("cannot read ", folder.string(), ": ", error.message());
  if (names.size() != 1) {
    Fail(folder.string(), " is a folder with ",
         names.empty() ? "no Paddle model" : "several Paddle models: ", absl::StrJoin(names, ", "),
         "; name the model's file");
  }
  return folder / *names.begin();
}

}  // namespace

bool IsPaddlePath(const std::string& path) {
  return path.ends_with(".json") || path.ends_with(".pdiparams") || path.ends_with(".pdmodel") ||
         IsFolder(path);
}

Files FindFiles(const std::string& path) {
  const fs::path file = IsFolder(path) ? OnlyWeightsIn(path) : fs::path(path);
  const fs::path program = Beside(file, ".json");
  const fs::path legacy = Beside(file, ".pdmodel");
  if (file == legacy || (!Exists(program) && Exists(legacy))) {
    Fail(legacy.string(),
         " has the format of Paddle 2. Export the model again with Paddle 3, whose "
         "paddle.jit.save writes a .json file, or convert it to ONNX:\n  paddle2onnx --model_dir ",
         fs::absolute(file).parent_path().string(), " --model_filename ",
         legacy.filename().string(), " --params_filename ",
         Beside(file.filename(), ".pdiparams").string(), " --save_file model.onnx");
  }
  return {program, Beside(file, ".pdiparams")};
}

}  // namespace cinter::graph::paddle
