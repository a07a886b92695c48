"""The sizes and thresholds of GPUs' plans and runtimes. None depends on the data."""

# Memory.
DEVICE_BLOCK_BYTES = 512  # the least block, and the grain of small ones
DEVICE_GRAIN_BYTES = 128 << 20  # the most that a block is larger than its tensor
DEVICE_CACHE_FACTOR = 3  # spare blocks are given back once they exceed this many times the most ever in use,
DEVICE_CACHE_SLACK = 64 << 20  # and this much more
LENT_BLOCKS = 64  # come back from other libraries before the pool waits for the card, unless they exceed the slack
STAGING_BYTES = 4 << 20  # each half of the pinned memory that transfers go through
UNDESTROYED_HANDLES = 256  # of dead kernels, plans and graphs, before the host waits so as to destroy them

# Compiled graphs.
LEAST_RECORDED_LAUNCHES = 3  # fewer are quicker made one by one
MOST_RELOCATED_BYTES = 8 << 20  # copying a larger input or result costs more than a break in the recording
LINGERING_STAGES = 16  # after its last use, until the place of a temporary of at most that size is taken again
COPIES_PER_LAUNCH = 32
HEAD_START_CYCLES = 150_000  # for which a card idles, while the host queues what is to be timed
GPU_DECISION_SECONDS = 3.0  # that the tuner may spend on one choice, with the compiling of its candidates

# WebGPU.
WEBGPU_THREADS = 65_536  # are taken to occupy a device, since WebGPU does not tell
DISPATCHES_PER_SUBMIT = 64  # on WebGPU
MOST_UNSUBMITTED = 4096  # dispatches, with those of replays
UNFINISHED_BYTES = 64 << 20  # of uploads and parameters that WebGPU may hold before we wait for it

# Maps, reductions, sorts, joins and scatters.
COARSENED_BYTES = 16  # of each tensor go to one thread, in a large launch of short threads
COARSENED_STATEMENTS = 200  # at most, in such a short thread
VECTOR_STEPS = 96  # at most, of a formula of which a thread computes several copies
TRANSPOSED_SIDE = 64  # of a tile that passes through shared memory
REDUCED_TERMS = 8  # that a thread of a reduction loads in one round
SHORT_LINE = 256  # elements
LANE_BYTES = (32, 64)  # to each thread of one of many lines: if they are short, and if not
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

# Networks. Cycles and speeds are an H100's.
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
LONE_THREAD_BYTES = 8  # at most, of a row that one thread has to itself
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
