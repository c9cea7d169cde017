#include "daemon/format/batch.h"

#include <string.h>

// A unit gets a message of its own, unless that would make more than a reader can be asked to take.
static const double MOST_MESSAGES_A_SECOND = 10000;

void batch_send(struct batch *batch)
{
    if (batch->count == 0)
        return;
    batch->sink.write(batch->sink.context,
                      &(struct message){batch->bytes, batch->count, batch->time_tag,
                                        MESSAGE_STANDALONE, batch->follows_long_loss});
    batch->count = batch->units = 0;
    batch->follows_long_loss = false;
}

void batch_add_unit(struct batch *batch, struct unit unit, double bit_rate_hz)
{
    if (unit.time_tag.first_bit != batch->time_tag.first_bit + batch->units * unit.bits)
        batch_send(batch);
    memcpy(batch_make_room(batch, unit.time_tag, unit.count), unit.bytes, unit.count);
    batch->count += unit.count;
    batch->units++;
    if (!batch->sink.is_byte_stream &&
        (double)(batch->units * unit.bits) * MOST_MESSAGES_A_SECOND >= bit_rate_hz)
        batch_send(batch);
}
