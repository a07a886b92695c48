"""The sizes and thresholds of the CPU's plans. None depends on the data, and only the depth affects rounding."""

# Work is counted in the time of one streamed element of a simple op, which is about a sixteenth of a nanosecond.
WORK_PER_THREAD = 20_000  # less than this does not repay waking a thread
WORK_PER_TASK = 16_384
WATCHED_WORK = 1 << 24  # from here on a call looks out for Ctrl-C, which costs it a microsecond
MULTIPLY_ADDS_PER_WORK = 8
VECTOR_FUNCTION_WORK = 4

SMALL_BLOCK_BYTES = 2048  # up to here cffi's own allocation is quicker than the pool
RECYCLED_BLOCK_BYTES = 256 * 1024  # and up to here a few freed blocks of each size are kept in Python
SPARE_BLOCKS = 4
CACHED_SHARE = 16  # freed blocks may take one part in so many of a control group's memory limit

# Elementwise programs.
PROGRAM_BYTES = 24 * 1024  # all of a tile's slots, which should fit the first cache
TILE_ELEMENTS = (256, 2048)
STREAMED_TILE_ELEMENTS = 8192  # when nothing passes through a slot
TRANSPOSED_TILE = (32, 64)
LONG_ROW = 256  # from here on a tile is one row, so that strided rows need no copy

# Reductions, scans, sorts and joins.
SCAN_WORK = 4  # for each element
SORT_WORK = 32
COUNTED_ORDER_FROM = 2**12  # two-byte integers in a line, which repay a count of every value
KEYED_SORT_FROM = 48  # positions wanted, beyond which they ride in the keys of a sort of values
NARROW_LINES = 8  # fewer side by side are searched for their extremes in a transposed copy,
LONG_LINE = 64  # if they are this long; as a complex line must be, to be summed as pairs of real numbers
SEARCH_WORK = 8  # for each step of each value
FEW_FACTORS = 4  # complex ones, which are multiplied one by one
SHORT_NORM = 12  # elements, up to which a scalar loop is quicker
SHARED_NORM_BYTES, NORM_BLOCK = 1 << 21, 16_384  # from here on a lone norm is taken in blocks of so many elements
LONGEST_VARIANCE_ROW = 65_536  # a longer row is summed in blocks, which threads can share
JOINED_RUN_BYTES = 32  # shorter runs are quicker moved as strided columns,
JOINED_RUNS_PER_COPY = 512  # if there are enough of them to pay for a call
PADDED_ROW = (12, 65_536)  # elements of a row that is padded in one pass,
WIDEST_BORDERS = 32  # and of its two borders

# Layers.
LEAST_COLUMNS = 8  # that are worth a lane each, in a softmax or a norm along another axis than the last
THIN_POOL_CHANNELS, THIN_POOL_TAPS = 3, 16  # at most, in a 1-D pool whose vectors run along the signal
SHORT_POOL_TAPS = 3  # or with any number of channels, if it has no padding

# Fourier transforms and factorizations.
FFT_LONGEST_SWEEP = 2048  # a vector's worth of longer lines does not fit the second cache
FFT_SHORTEST_FOLD = 256
SMALLEST_FLOCK = 8  # of small matrices that are worth a lane each
MATRIX_ROW_WORK = 400  # what a small matrix costs is mostly waiting for divisions and roots

# Matrix products.
DEPTH_BLOCK_BYTES = {"avx512": 6144, "avx2": 4096, "neon": 1536, "plain": 1536}
NARROW_DEPTH_BLOCK_BYTES = 3072  # when the right operand has under half as many columns as terms
ROW_BLOCK_BYTES = 6200 * 1024  # of the left operand, which streams: the taller, the less the right one is packed
MAX_BLOCK_ROWS = 1024
LEAST_BLOCK_ROWS = 96  # when tuning cuts blocks shorter than it must
TINY_PRODUCT, TINY_PRODUCTS_PER_TASK = 32, 256  # with up to that many elements on the left, each is not worth a task
SHORTEST_DOT = 8
LONG_DOT = 1 << 15  # a few with this many terms are cut up, for the threads
MANY_ROWS = 64  # of a few terms each, which then go past the tile
TASKS_PER_THREAD = 4
TILES_TO_PAY_FOR_PACKING = 4
ROWS_TO_PAY_FOR_PACKING = 192  # the same panel twice
KEEP_PACKED_FROM = 2048  # elements of a right operand
FEW_PLANES = 4  # an image with up to this many channels is convolved without moving them last
MAX_DEPTH_SPLITS = 16  # of a convolution's weight gradient, which has few results and many terms
SPLIT_DEPTH_UP_TO = 65_536  # results

# Products that couple their terms.
LEAST_COUPLED = (64, 96, 96)  # rows, terms and columns
COUPLED_TASK_ROWS = (48, 130)  # fewer would wait for their weights, and more would leave the second cache

# Winograd's convolution. Costs are in multiply-adds.
WINOGRAD_LEAST_CHANNELS = 16
WINOGRAD_TRANSFORM_COST = 20  # for each transformed element
WEIGHT_READ_COST = 20  # for each weight that comes from memory
WINOGRAD_BYTES = 448 * 1024  # of a task's transformed tiles, if the filters fit in the cache beside them
WINOGRAD_CACHED_FILTER_BYTES = 640 * 1024
WINOGRAD_STREAMED_TILES = 32  # and otherwise a task has up to this many, to pay for reading the filters

# Quantized products.
STREAMED_ROWS = 3  # up to here, decoding the weights for each row is quicker than decoding panels of them
STREAMED_TASK_BYTES = 32 * 1024  # of codes
BYTE_BLOCK_ROWS = (24, 192)
BYTE_MULTIPLY_ADDS_PER_WORK = 32

# The kernel language.
KEPT_BINARIES = 4096  # files in the disk cache
STACK_ARRAY_BYTES = 2048  # a larger shared or local array lies in the thread's working memory
UNROLLED_ROUNDS = 8  # of a loop with a known end, and half as many otherwise
UNROLLED_INSTRUCTIONS = 24  # a longer body gains little, and takes long to compile
INSTRUCTIONS_PER_WORK = 4
UNKNOWN_ROUNDS = 64  # how often a loop of unknown length is taken to run, in counting a kernel's work
GPU_BLOCK = 256  # threads, by default
UNROLLED_TRIPS = 64  # at most, in CUDA, of a loop over a thread's own array, which can then be in registers

# Blocks of rows in compiled graphs.
BLOCK_BYTES = 256 * 1024  # of a block's largest result, several of which should fit the second cache
ROWS_TO_HIDE_WEIGHTS = 96  # a product with this many takes longer than its weights take to arrive
LEAST_BYTES_IN_BLOCKS = 128 * 1024  # of all that a run's nodes make
