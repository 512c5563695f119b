#include <stdio.h>
#include <string.h>
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_SIMD
#define STBI_NO_STDIO
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_SPRINTF_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stb/stb_sprintf.h>

static unsigned char file[2000];
static int length;

static void append(void *context, void *data, int size) {
  memcpy(file + length, data, size);
  length += size;
}

static void decode(void) {
  int w, h, channels;
  unsigned hash = 2166136261u;
  unsigned char *pixels = stbi_load_from_memory(file, length, &w, &h, &channels, 4);
  for (int i = 0; i < w * h * 4; i++) hash = (hash ^ pixels[i]) * 16777619u;
  char line[80];
  stbsp_sprintf(line, "%d bytes, %dx%d, %#x, %.4f", length, w, h, hash, hash / 7.0);
  puts(line);
  length = 0;
}

int main(void) {
  unsigned char pixels[6 * 5 * 3];
  for (int i = 0; i < 90; i++) pixels[i] = i * i / 3;
  stbi_write_png_to_func(append, 0, 6, 5, 3, pixels, 0);
  decode();
#ifdef JPEG
  stbi_write_jpg_to_func(append, 0, 6, 5, 3, pixels, 95);
  decode();
#endif
}
