"""Every size and threshold that planning goes by. None depends on the data, and only the depth affects rounding."""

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
KEYED_SORT_FROM = 48  # positions wanted, beyond which they ride in the keys of a sort of values
NARROW_LINES = 8  # fewer side by side are searched for their extremes in a transposed copy,
LONG_LINE = 64  # if they are this long; as a complex line must be, to be summed as pairs of real numbers
SEARCH_WORK = 8  # for each step of each value
LONGEST_VARIANCE_ROW = 65_536  # a longer row is summed in blocks, which threads can share
JOINED_RUN_BYTES = 32  # shorter runs are quicker moved as strided columns,
JOINED_RUNS_PER_COPY = 512  # if there are enough of them to pay for a call

# Layers.
LEAST_COLUMNS = 8  # that are worth a lane each, in a softmax or a norm along another axis than the last
THIN_POOL_CHANNELS, THIN_POOL_TAPS = 3, 16  # at most, in a 1-D pool whose vectors run along the signal

# Fourier transforms and factorizations.
FFT_LONGEST_SWEEP = 2048  # a vector's worth of longer lines does not fit the second cache
FFT_SHORTEST_FOLD = 256
SMALLEST_FLOCK = 8  # of small matrices that are worth a lane each
MATRIX_ROW_WORK = 400  # what a small matrix costs is mostly waiting for divisions and roots

# Matrix products.
DEPTH_BLOCK_BYTES = {"avx512": 6144, "avx2": 2048, "neon": 1536, "plain": 1536}
NARROW_DEPTH_BLOCK_BYTES = 3072  # when the right operand has under half as many columns as terms
ROW_BLOCK_BYTES = 6200 * 1024  # of the left operand, which streams: the taller, the less the right one is packed
MAX_BLOCK_ROWS = 1024
LEAST_BLOCK_ROWS = 96  # when tuning cuts blocks shorter than it must
TASKS_PER_THREAD = 4
TILES_TO_PAY_FOR_PACKING = 4
ROWS_TO_PAY_FOR_PACKING = 192  # the same panel twice
KEEP_PACKED_FROM = 2048  # elements of a right operand
FEW_PLANES = 4  # an image with up to this many channels is convolved without moving them last
MAX_DEPTH_SPLITS = 16  # of a convolution's weight gradient, which has few results and many terms
SPLIT_DEPTH_UP_TO = 65_536  # results

# Winograd's convolution. Costs are in multiply-adds.
WINOGRAD_LEAST_CHANNELS = 16
WINOGRAD_TRANSFORM_COST = 20  # for each transformed element
WEIGHT_READ_COST = 20  # for each weight that comes from memory
WINOGRAD_BYTES = 448 * 1024  # of a task's transformed tiles, if the filters fit in the cache beside them
WINOGRAD_CACHED_FILTER_BYTES = 640 * 1024
WINOGRAD_STREAMED_TILES = 32  # and otherwise a task has up to this many, to pay for reading the filters

# GPUs.
DEVICE_BLOCK_BYTES = 512  # the least block, and the grain of small ones
DEVICE_GRAIN_BYTES = 128 << 20  # the most that a block is larger than its tensor
UNDESTROYED_HANDLES = 256  # of dead kernels, plans and graphs, before the host waits so as to destroy them
DEVICE_CACHE_FACTOR = 3  # spare blocks are given back once they exceed this many times the most ever in use,
DEVICE_CACHE_SLACK = 64 << 20  # and this much more
LEAST_RECORDED_LAUNCHES = 3  # fewer are quicker made one by one
MOST_RELOCATED_BYTES = 8 << 20  # copying a larger input or result costs more than a break in the recording
LINGERING_STAGES = 16  # after its last use, until the place of a temporary of at most that size is taken again
COPIES_PER_LAUNCH = 32
LENT_BLOCKS = 64  # come back from other libraries before the pool waits for the card, unless they exceed the slack
HEAD_START_CYCLES = 150_000  # for which a card idles, while the host queues what is to be timed
GPU_DECISION_SECONDS = 3.0  # that the tuner may spend on one choice, with the compiling of its candidates
STAGING_BYTES = 4 << 20  # each half of the pinned memory that transfers go through
GPU_BLOCK = 256  # threads, by default
COARSENED_BYTES = 16  # of each tensor go to one thread, in a large launch of short threads
COARSENED_STATEMENTS = 200  # at most, in such a short thread
UNROLLED_TRIPS = 64  # at most, of a loop over a thread's own array, which can then be in registers
VECTOR_STEPS = 96  # at most, of a formula of which a thread computes several copies
TRANSPOSED_SIDE = 64  # of a tile that passes through shared memory
REDUCED_TERMS = 8  # that a thread of a reduction loads in one round
LANE_BYTES = 32  # of a line to each of its threads, where there are many short ones
FOLDED_ROUNDS = (8, 32)  # a line that takes more than the first is cut into pieces, which take at most the second
FOLDING_WAVES = 4  # how many times over those pieces should occupy the device
SORTED_TILE = 2048  # entries that a block sorts
MERGED_ENTRIES = 8  # by one thread
GROUPED_ENTRIES = 8  # of which one thread finds the first, where only a few are wanted
RADIX_ENTRIES = 16  # to a thread, in a sort by digits,
RADIX_WAVES = 4  # which must occupy the device so many times over
JOINED_PIECES = 8  # at most, of a concatenation in one launch,
JOINED_WAVES = 4  # which occupies the device at most this many times over,
JOINED_RUN_BYTES = 32  # or whose pieces alternate after fewer bytes than this
UNBROKEN_TURNS = 256  # at most, of the values of a scatter that one thread may have to merge one by one
WEBGPU_THREADS = 65_536  # are taken to occupy a device, since WebGPU does not tell
DISPATCHES_PER_SUBMIT = 64  # on WebGPU
MOST_UNSUBMITTED = 4096  # dispatches, with those of replays
UNFINISHED_BYTES = 64 << 20  # of uploads and parameters that WebGPU may hold before we wait for it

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

# Blocks of rows in compiled graphs.
BLOCK_BYTES = 256 * 1024  # of a block's largest result, several of which should fit the second cache
LEAST_BYTES_IN_BLOCKS = 128 * 1024  # of all that a run's nodes make

# Networks on GPUs. Cycles and speeds are an H100's.
PROCESSOR_THREADS = 2048  # of those that occupy a device, to each of its processors
RESIDENT_THREADS = 768  # on a processor, of a kernel that needs many registers
RESULT_CYCLES = 0.13  # for each of a tile's results in each slice
LAUNCH_CYCLES, PART_CYCLES, SUM_CYCLES = 3000, 150, 0.001  # of summing parts: in all, for each, and for each element
# A processor's multiply-adds in a cycle, and the cycles of a block's round if it is alone there. Then a tile's rows,
# columns and depth; a thread's rows and columns; and the slices.
TILINGS = (
    (80, 2200, (128, 64, 16, 8, 8, 1)),
    (80, 2100, (64, 64, 32, 8, 8, 2)),
    (72, 1300, (64, 64, 16, 8, 4, 1)),
    (69, 1400, (64, 32, 32, 8, 4, 2)),
    (58, 1300, (32, 32, 64, 4, 4, 4)),
    (59, 800, (32, 32, 16, 4, 4, 1)),
    (48, 1550, (32, 16, 128, 4, 4, 8)),
    (39, 1200, (16, 16, 128, 4, 4, 16)),
    (32, 670, (16, 16, 16, 2, 2, 1)),
)
# The same with tensor cores, where the last number is the threads.
CORE_TILINGS = (
    (500, 1400, (128, 128, 32, 256)),
    (520, 1500, (64, 128, 64, 128)),
    (400, 1750, (128, 64, 64, 128)),
    (400, 1350, (64, 64, 64, 128)),
    (250, 1250, (32, 32, 128, 128)),
    (140, 1700, (16, 32, 256, 128)),
)
TILED_RESULTS = 64  # at least, in each matrix
DOTTED_DEPTH = 64  # at least
DOTTED_ROWS = (32, 8)  # at most: in a small product, and in a larger one
SMALL_PRODUCT = 1 << 25  # multiply-adds
DOTTED_SHAPES = ((8, 8), (4, 4))  # the second is first for a product that is within both of these:
FEW_RESULTS, SHALLOW_DEPTH = 20_000, 512
DEPTHWISE_TAPS = 64
DEPTHWISE_ROWS = (1, 2)  # at most, to a thread: of wider floats, and of halves
DOTTED_THREADS = 384
DIRECT_PART = 32  # terms, at least
LEAST_PARTS, MOST_PARTS = 4, 256
TUNED_SCHEDULES = 30
GATHERED_CHANNELS = 8  # an image with fewer is not worth a copy with its channels last
KNOWN_PIXELS = 8  # at most, whose places a thread keeps while it gathers their windows
TRANSPOSED_PHASES = 4
# Multiply-adds from which cuBLASLt is used: without tensor cores and with; and where its epilogue serves and not.
LIBRARY_PRODUCT = ((1 << 29, 1 << 32), (1 << 25, 1 << 27))
LIBRARY_STACK = 65_535
LIBRARY_ALGORITHMS = 4
LIBRARY_WORKSPACE_BYTES = 32 << 20
ROW_RUNS = 4  # to a thread, in a row that is not long
ROW_THREADS = 128  # at least, in a block
HELD_ELEMENTS = 32  # at most, of a row in one thread's registers
LEAST_TEAMS = (8, 2)  # threads to a row, if it has as many runs: wide and aligned ones, and others
LONG_TEAMS, LONG_ROW_BYTES = (512, 1024), 160 * 1024  # at most: for a row up to that size, and for a longer one
STREAMED_ELEMENTS = 16  # that a thread takes at a turn, of a row that it cannot hold
STASHED_BYTES = 208  # of such a row in shared memory, for each thread
NARROW_RUN_BYTES, SKEWED_RUNS = 4, 8  # a row with no wider runs is read from its first aligned one, if it has so many
ABREAST_ROWS = 32  # at least, in a block, if their elements alternate in memory
LONGEST_LONE_ROW = 1 << 18  # a few longer ones are left to reductions that split them
POOLED_TAPS = 256  # a larger window is left to reductions
FFT_CALLS = 16  # at most, for lines that are not the innermost axis; beyond that they are copied so that they are
ATTENTION_TILINGS = (  # a block's own lines, those that pass by at a time, and its threads
    (64, 64, 256),
    (64, 32, 256),
    (32, 64, 128),
    (32, 32, 128),
    (16, 64, 128),
    (16, 128, 128),
    (16, 32, 128),
    (16, 16, 64),
)
# With scores in registers, forward and backward: the same three, and the least blocks for each processor.
STRIP_TILINGS = (((128, 64, 128, 1), (64, 64, 128, 0.25)), ((64, 64, 128, 0.25),))
STRIP_HEAD, STRIP_LINES = 128, 64  # at most, and at least so many that pass by
ATTENTION_SHARED_BYTES = 112 * 1024  # so that two blocks fit a processor
ATTENTION_THREAD_BYTES = 256  # of results
