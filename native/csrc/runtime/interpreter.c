/* Runs an elementwise program a tile at a time, so that its temporaries stay in the nearest cache.
 *
 * An instruction is a loop over contiguous elements. Operands that are not contiguous within a tile are moved
 * through a slot, and one that is the same from tile to tile, such as a scalar or a bias, is moved only once. */
#include "runtime.h"

INLINE void run_program(const sg_map *map, char *const *slots, int64_t count) {
    for (const sg_instruction *i = map->program; i < map->program + map->length; i++)
        i->body(count, slots[i->out], slots[i->first], slots[i->second], slots[i->third]);
}

INLINE int64_t tile_count(const sg_map *map) {
    return map->outer.size * pieces(map->rows, map->tile_rows) * pieces(map->columns, map->tile_columns);
}

static int map_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_map *map = job->params;
    const sg_port *ports = map->ports;
    const int port_count = map->inputs + map->outputs, slot_count = port_count + map->temporaries;
    char *memory = sg_scratch(slot_count * map->slot_bytes);
    if (!memory) return SG_NO_MEMORY;

    char *slots[SG_MAX_SLOTS], *places[SG_MAX_SLOTS];
    const char *held[SG_MAX_SLOTS]; /* where the tile in an input's slot came from */
    int64_t offsets[SG_MAX_SLOTS], held_rows = 0, held_columns = 0;
    for (int i = 0; i < slot_count; i++) slots[i] = memory + i * map->slot_bytes;

    const int64_t across = pieces(map->columns, map->tile_columns), down = pieces(map->rows, map->tile_rows);
    const int64_t first = task * map->tiles_per_task;
    int64_t column = first % across * map->tile_columns, row = first / across % down * map->tile_rows;
    int64_t plane = first / across / down;
    locate(&map->outer, plane, port_count, offsets);

    for (int64_t left = least(map->tiles_per_task, tile_count(map) - first); left > 0; left--) {
        const int64_t rows = least(map->tile_rows, map->rows - row);
        const int64_t columns = least(map->tile_columns, map->columns - column);
        for (int i = 0; i < port_count; i++)
            places[i] = job->operands[ports[i].source] + ports[i].shift + offsets[i] + row * ports[i].row_stride +
                        column * ports[i].column_stride;

        if (!map->length) {
            ports[1].move(rows, columns, places[1], ports[1].row_stride, ports[1].column_stride, places[0],
                          ports[0].row_stride, ports[0].column_stride);
        } else {
            const bool same_shape = rows == held_rows && columns == held_columns;
            for (int i = 0; i < port_count; i++) {
                const sg_port *port = ports + i;
                if (!port->move) slots[i] = places[i];
                else if (i < map->inputs && !(same_shape && held[i] == places[i]))
                    port->move(rows, columns, slots[i], columns * port->size, port->size, held[i] = places[i],
                               port->row_stride, port->column_stride);
            }
            held_rows = rows, held_columns = columns;
            run_program(map, slots, rows * columns);
            for (int i = map->inputs; i < port_count; i++)
                if (ports[i].move)
                    ports[i].move(rows, columns, places[i], ports[i].row_stride, ports[i].column_stride, slots[i],
                                  columns * ports[i].size, ports[i].size);
        }

        if ((column += columns) < map->columns) continue;
        column = 0;
        if ((row += rows) < map->rows) continue;
        row = 0;
        if (left > 1) locate(&map->outer, ++plane, port_count, offsets);
    }
    return SG_OK;
}

int sg_run_map(const void *params, char *const *operands, int threads) {
    const sg_map *map = params;
    const bool one_tile = map->outer.size == 1 && map->rows == map->tile_rows && map->columns == map->tile_columns;
    if (one_tile && map->length && !map->slot_bytes) { /* a small op on dense operands, where set-up would show */
        char *slots[SG_MAX_SLOTS];
        for (int i = 0; i < map->inputs + map->outputs; i++)
            slots[i] = operands[map->ports[i].source] + map->ports[i].shift;
        run_program(map, slots, map->rows * map->columns);
        return SG_OK;
    }
    return sg_run_tasks(pieces(tile_count(map), map->tiles_per_task), threads, map_task, params, operands);
}
