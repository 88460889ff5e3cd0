// Runs the bundled classifier on batches of two sizes. Start it from the project's root, or give it
// the path of the model or of its saved program.

#include <cinter/session.h>

#include <cmath>
#include <iostream>
#include <vector>

namespace {

constexpr int64_t kFeatures = 16;

void Classify(const cinter::Session& session, int64_t batch) {
  std::vector<float> features(batch * kFeatures);
  for (size_t i = 0; i < features.size(); ++i) features[i] = std::sin(static_cast<float>(i));

  // The input is read where it lies.
  const cinter::Tensor input = cinter::Tensor::Borrow({batch, kFeatures}, features.data());
  const cinter::Tensor probabilities = session.Run({{"features", input}})[0];

  std::cout << Describe(probabilities) << ":";
  for (const float probability : probabilities.values<float>()) std::cout << " " << probability;
  std::cout << "\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const cinter::Session session(argc > 1 ? argv[1] : "examples/classifier.onnx", {.threads = 2});
    for (const cinter::TensorInfo& input : session.inputs()) {
      std::cout << "input " << input.name << " is " << Describe(input) << "\n";
    }
    Classify(session, 2);  // The first call compiles the model,
    Classify(session, 3);  // and other batch sizes use the same kernels.
  } catch (const cinter::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
