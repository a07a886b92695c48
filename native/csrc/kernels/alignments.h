/* The recursion of connectionist temporal classification, for one sample to a task. Vectors run across its states. */

static int ctc_arrivals_task(const void *context, int64_t sample) {
    const sg_job *job = context;
    const sg_alignments p = *(const sg_alignments *)job->params;
    element *const *arrays = (element *const *)job->operands;
    const int64_t room = round_up(p.states, LANES) + LANES, frame_size = p.samples * p.states;
    element *memory = sg_scratch(2 * room * sizeof(element));
    if (!memory) return SG_NO_MEMORY;
    for (int64_t i = 0; i < 2 * room; i++) memory[i] = -INFINITE; /* which stays before the first state */
    element *scores = memory + LANES, *next = scores + room, *out = arrays[3] + sample * p.states;
    const element *emissions = arrays[0] + sample * p.states, *tolls = arrays[1] + sample * p.states;
    memcpy(scores, arrays[2] + sample * p.states, p.states * sizeof(element));
    for (int64_t frame = 0; frame <= p.frames; frame++, emissions += frame_size, out += frame_size) {
        for (int64_t i = 0, left = p.states; left > 0; i += LANES, left -= LANES) {
            const vec stay = load(scores + i), step = load(scores + i - 1), skip = load(scores + i - 2) + AT(tolls);
            const vec peak = max_or_second(max_or_second(stay, step), max_or_second(skip, splat(-LARGEST_FINITE)));
            const vec arrival = peak + vector_log(decay(stay - peak) + decay(step - peak) + decay(skip - peak));
            PUT(out, arrival);
            if (frame < p.frames) store(next + i, arrival + AT(emissions));
        }
        element *spent = scores;
        scores = next, next = spent;
    }
    return SG_OK;
}

static int ctc_arrivals(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(((const sg_alignments *)params)->samples, threads, ctc_arrivals_task, params, operands);
}

#define ALIGNMENT_ENTRIES ENTRY(ctc_arrivals)
