// Usage: run_model MODEL.onnx INPUTS.npz OUTPUTS.npz

#include <plait/plait.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  plait::save(argv[3], plait::onnx::load(argv[1]).run(plait::load_all(argv[2])));
}
