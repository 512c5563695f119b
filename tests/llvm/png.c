/* Write a PNG to memory, read it back, and print a checksum of both. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_THREAD_LOCALS /* lli has no thread-local storage */
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { WIDTH = 61, HEIGHT = 47 };

static unsigned checksum(const unsigned char *bytes, int length) {
    unsigned sum = 2166136261u;
    for (int i = 0; i < length; i++) sum = (sum ^ bytes[i]) * 16777619u;
    return sum;
}

int main(void) {
    static unsigned char pixels[WIDTH * HEIGHT * 3];
    for (int i = 0; i < (int)sizeof pixels; i++) pixels[i] = i % 7 ? i * i >> 9 : i;
    int length, width, height, channels;
    unsigned char *png = stbi_write_png_to_mem(pixels, 0, WIDTH, HEIGHT, 3, &length);
    unsigned char *back = stbi_load_from_memory(png, length, &width, &height, &channels, 0);
    if (!back || memcmp(back, pixels, sizeof pixels)) return 1;
    printf("%d %08x %08x\n", length, checksum(png, length), checksum(back, width * height * channels));
    return 0;
}
