// A team's work on a row that stays in memory. The order of its sums follows from the number of lanes alone.
// The includer declares kRowPacks, whether vector loads can read the rows, and `slots`, a shared vec4 for each invocation.

// Zero past the end of the row.
vec4 loadColumns(uint64_t row, uint column, uint n) {
  if (kRowPacks) return uintBitsToFloat(Bits128(locate(row, column, 4)).bits);
  const uvec4 columns = column + uvec4(0, 1, 2, 3);
  vec4 quad;
  [[unroll]] for (uint i = 0; i < 4; ++i) quad[i] = loadFloat(row, min(columns[i], n - 1));
  return mix(vec4(0), quad, lessThan(columns, uvec4(n)));
}

// The includer defines how the elements of a row that is normalised come about.
vec4 loadNormInput(uint64_t row, uint column, uint n);

void storeColumns(uint64_t row, uint column, uint n, vec4 quad) {
  if (kRowPacks) Bits128(locate(row, column, 4)).bits = floatBitsToUint(quad);
  else [[unroll]] for (uint i = 0; i < 4; ++i) if (column + i < n) storeFloat(row, column + i, quad[i]);
}

vec4 withinRow(vec4 quad, uint column, uint n, float outside) {
  return kRowPacks ? quad : mix(vec4(outside), quad, lessThan(column + uvec4(0, 1, 2, 3), uvec4(n)));
}

float sumOf(vec4 quad) {
  precise float sum = (quad.x + quad.y) + (quad.z + quad.w);
  return sum;
}

// Folds the lanes' values pairwise, and gives every lane the result.
vec4 foldLanes(vec4 value, bool largest) {
  const uint local = gl_LocalInvocationIndex;
  slots[local] = value;
  barrier();
  for (uint reach = lanes / 2; reach > 0; reach /= 2) {
    if (lane < reach) {
      precise vec4 sum = value + slots[local + reach];
      slots[local] = value = largest ? max(value, slots[local + reach]) : sum;
    }
    barrier();
  }
  value = slots[local - lane];
  barrier();
  return value;
}

#define FOR_EACH_COLUMN(column, n) for (uint column = 4 * lane; column < n; column += 4 * lanes)

// An element becomes (x * scale - mean) * factor. A row that is too large to square is scaled down, which leaves its
// norm as it is if epsilon follows.
struct Norm {
  float scale;
  float mean;
  float factor;
};

Norm normOf(uint64_t row, uint n, float epsilon, bool centres) {
  const float shrink = powerOfTwo(-80);
  precise vec4 sums = vec4(0);  // of the squares and of the elements, each as they are and scaled down
  FOR_EACH_COLUMN(column, n) {
    const vec4 x = loadNormInput(row, column, n);
    precise vec4 small = x * shrink;
    precise vec4 squares = x * x, smallSquares = small * small;
    sums += vec4(sumOf(squares), sumOf(smallSquares), centres ? vec2(sumOf(x), sumOf(small)) : vec2(0));
  }
  sums = foldLanes(sums, false);
  const bool large = magnitudeOf(sums.x) > floatBitsToUint(powerOfTwo(112));
  Norm norm = Norm(large ? shrink : 1.0, 0.0, 0.0);
  precise float total = large ? sums.y : sums.x;
  if (centres) {
    norm.mean = divide(large ? sums.w : sums.z, float(n));
    total = 0.0;
    FOR_EACH_COLUMN(column, n) {
      precise vec4 centred = loadNormInput(row, column, n) * norm.scale - norm.mean;
      precise vec4 squares = centred * centred;
      total += sumOf(withinRow(squares, column, n, 0.0));
    }
    total = foldLanes(vec4(total), false).x;
  }
  precise float padded = divide(total, float(n)) + max(epsilon * norm.scale * norm.scale, min(epsilon, powerOfTwo(-120)));
  norm.factor = divide(1.0, squareRoot(padded));
  return norm;
}

// Only a norm that centres has a bias.
vec4 normalised(Norm norm, vec4 x, uint64_t weight, uint64_t bias, uint column, uint n, bool centres) {
  precise vec4 y = x * norm.scale;
  if (centres) y -= norm.mean;
  y = y * norm.factor * loadColumns(weight, column, n);
  if (centres) y += loadColumns(bias, column, n);
  return y;
}
