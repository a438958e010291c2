/* leads.h: follows sessions that events point to until their hash is gone, and then has their
 * references traced and reaped. */
#pragma once

#include "clean/write/writer.h"

typedef enum {
    LEAD_NOTE,   /* Only note its owners, while it still has its hash. */
    LEAD_FOLLOW, /* Also return when the hash is due. */
    LEAD_GONE,   /* The hash has expired. */
} LeadKind;

typedef struct Leads Leads;

Leads *leads_new(Task *parent, Site *site, Writer *writer);
/* False if there is no room: the lead is then left to the sweep. */
bool leads_add(Leads *leads, LeadKind kind, Trigger trigger, Scope *scope, Bytes id);
