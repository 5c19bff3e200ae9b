// For shaders that run the programs of several kernels. The linker fills these as it does program(), in order.
#include "program.glsl"

uvec2 program1(const uvec2 product) { return product; }
uvec2 program2(const uvec2 product) { return product; }
uvec2 program3(const uvec2 product) { return product; }
uvec2 program4(const uvec2 product) { return product; }
uvec2 program5(const uvec2 product) { return product; }

void runProgram(uint index, uvec2 product) {
  if (index == 0) program(product);
  else if (index == 1) program1(product);
  else if (index == 2) program2(product);
  else if (index == 3) program3(product);
  else if (index == 4) program4(product);
  else program5(product);
}
