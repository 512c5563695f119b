/* Writes one picture as PNG, JPEG, TGA and BMP, reads each back, and prints a checksum of the pixels. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_TGA
#define STBI_ONLY_BMP
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { SIDE = 64, CHANNELS = 3 };
struct file { int length; unsigned char bytes[1 << 16]; };

static void put(void *context, void *data, int length) {
  struct file *file = context;
  memcpy(file->bytes + file->length, data, length);
  file->length += length;
}

static void check(const char *format, struct file *file) {
  int width, height, channels;
  unsigned char *pixels = stbi_load_from_memory(file->bytes, file->length, &width, &height, &channels, CHANNELS);
  unsigned long hash = 5381;
  for (int n = 0; n < width * height * CHANNELS; n++) hash = hash * 33 ^ pixels[n];
  printf("%s %d %lx\n", format, file->length, hash);
  stbi_image_free(pixels);
}

int main(void) {
  static unsigned char picture[SIDE][SIDE][CHANNELS];
  static struct file png, jpeg, tga, bmp;
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++)
      for (int c = 0; c < CHANNELS; c++) picture[y][x][c] = (x * x + y * y) / (8 + c) + (x / 8 ^ y / 8) * 16;
  stbi_write_png_to_func(put, &png, SIDE, SIDE, CHANNELS, picture, 0);
  stbi_write_jpg_to_func(put, &jpeg, SIDE, SIDE, CHANNELS, picture, 85);
  stbi_write_tga_to_func(put, &tga, SIDE, SIDE, CHANNELS, picture);
  stbi_write_bmp_to_func(put, &bmp, SIDE, SIDE, CHANNELS, picture);
  check("png", &png);
  check("jpeg", &jpeg);
  check("tga", &tga);
  check("bmp", &bmp);
}
