#define FFT_ENTRIES
