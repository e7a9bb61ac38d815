// Quicker AVX2 versions of two of ggml's kernels, which --quick loads into Ollama with LD_PRELOAD. They compute the same
// products, and differ only in the order and precision of floating-point sums. They are for one thread.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <immintrin.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { TYPE_F16 = 1, TYPE_Q4_0 = 2, TYPE_Q8_0 = 8, TILE = 32, MAX_BLOCKS = 512, MAX_MATRICES = 1024 };
enum { HEADS = 32, HEAD_SIZE = 64, MAX_CELLS = 8192 };

typedef struct { int thread, threads; } Params;
typedef struct { uint16_t scale; uint8_t nibbles[16]; } Q4;
typedef struct { uint16_t scale; int8_t values[32]; } Q8;
// One block of eight rows, with four bytes of each row side by side.
typedef struct { uint16_t scales[8]; uint8_t nibbles[4][8][4]; } Rows;
// `offsets` takes off the 8 that is added to every weight.
typedef struct { int32_t values[8]; int16_t offsets[2]; float scale; } Column;

static const Rows *interleaved(const Q4 *weights, int64_t rows, int64_t blocks, int64_t stride) {
  static struct { const Q4 *from; Rows *to; } known[MAX_MATRICES];
  int slot = 0;
  for (; known[slot].from; slot++) if (known[slot].from == weights) return known[slot].to;
  Rows *to = malloc(rows / 8 * blocks * sizeof(Rows));
  for (int64_t row = 0; row < rows; row++)
    for (int64_t block = 0; block < blocks; block++) {
      const Q4 *from = weights + row * stride + block;
      Rows *group = to + row / 8 * blocks + block;
      group->scales[row % 8] = from->scale;
      for (int part = 0; part < 4; part++) memcpy(group->nibbles[part][row % 8], from->nibbles + 4 * part, 4);
    }
  known[slot].from = weights;
  return known[slot].to = to;
}

static void multiply(const Rows *group, int64_t rows, int64_t blocks, const Column *columns, int width, float *out, int64_t stride) {
  const __m256i low = _mm256_set1_epi8(15), ones = _mm256_set1_epi16(1);
  for (int64_t row = 0; row < rows; row += 8) {
    __m256 sums[TILE];
    for (int j = 0; j < width; j++) sums[j] = _mm256_setzero_ps();
    const Column *column = columns;
    for (int64_t block = 0; block < blocks; block++, group++) {
      for (int line = 0; line < 3; line++) __builtin_prefetch((const char *)(group + 16) + 64 * line);
      __m256i weights[8];
      for (int part = 0; part < 4; part++) {
        __m256i packed = _mm256_loadu_si256((const __m256i *)group->nibbles[part]);
        weights[part] = _mm256_and_si256(packed, low);
        weights[part + 4] = _mm256_and_si256(_mm256_srli_epi16(packed, 4), low);
      }
      __m256 scales = _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)group->scales));
      for (int j = 0; j < width; j++, column++) {
        __m256i dots = _mm256_castps_si256(_mm256_broadcast_ss((const float *)column->offsets));
        for (int part = 0; part < 8; part++)
          dots = _mm256_add_epi16(dots, _mm256_maddubs_epi16(weights[part], _mm256_set1_epi32(column->values[part])));
        __m256 scale = _mm256_mul_ps(scales, _mm256_set1_ps(column->scale));
        sums[j] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_madd_epi16(dots, ones)), scale, sums[j]);
      }
    }
    for (int j = 0; j < width; j++) _mm256_storeu_ps(out + j * stride + row, sums[j]);
  }
}

bool llamafile_sgemm(const Params *params, int64_t m, int64_t n, int64_t k, const void *a, int64_t lda, const void *b,
                     int64_t ldb, void *c, int64_t ldc, int a_type, int b_type, int c_type) {
  if (a_type != TYPE_Q4_0 || b_type != TYPE_Q8_0 || params->threads != 1 || m % 8 || k > MAX_BLOCKS) {
    static __typeof__(llamafile_sgemm) *original;
    if (!original) {
      Dl_info caller;
      dladdr(__builtin_return_address(0), &caller);
      original = dlsym(dlopen(caller.dli_fname, RTLD_NOW | RTLD_NOLOAD), "llamafile_sgemm");
    }
    return original(params, m, n, k, a, lda, b, ldb, c, ldc, a_type, b_type, c_type);
  }
  static Column columns[MAX_BLOCKS * TILE];
  const Rows *weights = interleaved(a, m, k, lda);
  for (int64_t first = 0; first < n; first += TILE) {
    int width = n - first < TILE ? n - first : TILE;
    for (int j = 0; j < width; j++)
      for (int64_t block = 0; block < k; block++) {
        const Q8 *from = (const Q8 *)b + (first + j) * ldb + block;
        Column *to = columns + block * width + j;
        *to = (Column){.scale = _cvtsh_ss(from->scale)};
        memcpy(to->values, from->values, 32);
        for (int i = 0; i < 32; i++) to->offsets[i / 2 % 2] -= 8 * from->values[i];
      }
    multiply(weights, m, k, columns, width, (float *)c + first * ldc, ldc);
  }
  return true;
}

// The start of ggml's tensor.
typedef struct Tensor {
  int type;
  void *buffer;
  int64_t sizes[4];
  size_t strides[4];
  int op;
  float parameters[16];
  int flags;
  struct Tensor *sources[10], *view;
  size_t view_offset;
  char *data;
} Tensor;

static inline char *row_of(const Tensor *tensor, int64_t position, int head) {
  return tensor->data + position * tensor->strides[1] + head * tensor->strides[2];
}

static inline __m256 halves(const char *row, int part) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)row + part));
}

static void score(const Tensor *queries, const Tensor *keys, int64_t token, int cell, float *scores) {
  for (int first = 0; first < HEADS; first += 4) {
    __m256 dots[4];
    for (int i = 0; i < 4; i++) {
      const float *query = (const float *)row_of(queries, token, first + i);
      const char *key = row_of(keys, cell, first + i);
      __builtin_prefetch(key + 2048);
      __builtin_prefetch(key + 2112);
      dots[i] = _mm256_setzero_ps();
      for (int part = 0; part < 8; part++) dots[i] = _mm256_fmadd_ps(halves(key, part), _mm256_loadu_ps(query + 8 * part), dots[i]);
    }
    __m256 sums = _mm256_hadd_ps(_mm256_hadd_ps(dots[0], dots[1]), _mm256_hadd_ps(dots[2], dots[3]));
    _mm_storeu_ps(scores + first, _mm_add_ps(_mm256_castps256_ps128(sums), _mm256_extractf128_ps(sums, 1)));
  }
}

static void soften(float scores[][HEADS], int count, float scale) {
  float top[HEADS], total[HEADS] = {0};
  memcpy(top, scores[0], sizeof top);
  for (int i = 0; i < count; i++) for (int h = 0; h < HEADS; h++) top[h] = fmaxf(top[h], scores[i][h]);
  for (int i = 0; i < count; i++) for (int h = 0; h < HEADS; h++) total[h] += scores[i][h] = expf(fmaxf((scores[i][h] - top[h]) * scale, -60));
  for (int i = 0; i < count; i++) for (int h = 0; h < HEADS; h++) scores[i][h] /= total[h];
}

// Attention in SmolLM2-1.7B's shape, which visits only the cells that a token may see.
void ggml_compute_forward_flash_attn_ext(const Params *params, Tensor *out) {
  const Tensor *queries = out->sources[0], *keys = out->sources[1], *values = out->sources[2], *mask = out->sources[3];
  if (params->threads != 1 || keys->type != TYPE_F16 || keys->sizes[0] != HEAD_SIZE || keys->sizes[2] != HEADS) abort();
  static int cells[MAX_CELLS];
  static float scores[MAX_CELLS][HEADS];
  for (int64_t token = 0; token < queries->sizes[1]; token++) {
    int count = 0;
    const uint16_t *hidden = (const uint16_t *)row_of(mask, token, 0);
    for (int cell = 0; cell < keys->sizes[1] && count < MAX_CELLS; cell++) if (!hidden[cell]) cells[count++] = cell;
    for (int i = 0; i < count; i++) score(queries, keys, token, cells[i], scores[i]);
    soften(scores, count, out->parameters[0]);

    float *result = memset(out->data + token * out->strides[2], 0, HEADS * HEAD_SIZE * sizeof(float));
    for (int first = 0; first < count; first += 8)
      for (int head = 0; head < HEADS; head++) {
        __m256 sums[8];
        for (int part = 0; part < 8; part++) sums[part] = _mm256_loadu_ps(result + head * HEAD_SIZE + 8 * part);
        for (int i = first; i < first + 8 && i < count; i++) {
          const char *value = row_of(values, cells[i], head);
          __m256 weight = _mm256_set1_ps(scores[i][head]);
          for (int part = 0; part < 8; part++) sums[part] = _mm256_fmadd_ps(halves(value, part), weight, sums[part]);
        }
        for (int part = 0; part < 8; part++) _mm256_storeu_ps(result + head * HEAD_SIZE + 8 * part, sums[part]);
      }
  }
}
