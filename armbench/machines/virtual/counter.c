/* A qemu-user plugin that counts the guest's instructions. armbench/worker/counters.py is its other end.
 *
 * The guest makes a request with a system call whose arguments are (descriptor, MARKER, request), and which fails.
 * qemu's header is not packaged everywhere, so the few calls that all its releases share are declared here.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define MARKER 0x61726d62
enum { REPORT, CLOCK_COUNTS, CLOCK_TELLS_TIME };
enum { MAX_THREADS = 2048, AARCH64_CLOCK_GETTIME = 113 };

typedef uint64_t plugin_id, word;
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_cb(
    plugin_id, void (*)(plugin_id, unsigned, int64_t, word, word, word, word, word, word, word, word));
void qemu_plugin_register_vcpu_syscall_ret_cb(plugin_id, void (*)(plugin_id, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(const void *);
void *qemu_plugin_tb_get_insn(const void *, size_t);
uint64_t qemu_plugin_insn_vaddr(const void *);
void *qemu_plugin_insn_haddr(const void *);
void *qemu_plugin_scoreboard_new(size_t) __attribute__((weak));

/* qemu 9 brought scoreboards, and with them dropped version 1 of the interface. Earlier releases know no version 2. */
int qemu_plugin_version;
__attribute__((constructor)) static void choose_version(void) {
    qemu_plugin_version = qemu_plugin_scoreboard_new ? 2 : 1;
}

/* Each on a cache line of its own, so that threads need no lock. */
static struct {
    _Alignas(64) uint64_t instructions;
    word timespec;
} threads[MAX_THREADS];
static uintptr_t guest_base;
static int is_aarch64, knows_base, clock_counts;

static uint64_t total(void) {
    uint64_t sum = 0;
    for (unsigned i = 0; i < MAX_THREADS; i++) sum += threads[i].instructions;
    return sum;
}

static void block_runs(unsigned thread, void *length) {
    threads[thread % MAX_THREADS].instructions += (uintptr_t)length;
}

static void block_is_translated(plugin_id id, void *block) {
    if (!knows_base) {
        void *first = qemu_plugin_tb_get_insn(block, 0);
        guest_base = (uintptr_t)qemu_plugin_insn_haddr(first) - qemu_plugin_insn_vaddr(first);
        knows_base = 1;
    }
    qemu_plugin_register_vcpu_tb_exec_cb(block, block_runs, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void call_begins(plugin_id id, unsigned thread, int64_t number, word a1, word a2, word a3, word a4, word a5,
                        word a6, word a7, word a8) {
    int reads_clock = is_aarch64 && number == AARCH64_CLOCK_GETTIME;
    threads[thread % MAX_THREADS].timespec = clock_counts && reads_clock ? a2 : 0;
    if (a2 != MARKER) return;
    if (a3 == CLOCK_COUNTS || a3 == CLOCK_TELLS_TIME) clock_counts = a3 == CLOCK_COUNTS;
    if (a3 == REPORT) {
        uint64_t count = total();
        if (write(a1, &count, sizeof count) < 0) return; /* the guest then finds its pipe empty */
    }
}

/* While the clock counts, an instruction is a microsecond, so a runtime's own profiler gives counts. */
static void call_ends(plugin_id id, unsigned thread, int64_t number, int64_t status) {
    word timespec = threads[thread % MAX_THREADS].timespec;
    if (!timespec || status) return;
    uint64_t count = total();
    int64_t now[2] = {count / 1000000, count % 1000000 * 1000};
    memcpy((void *)(guest_base + timespec), now, sizeof now);
}

/* qemu's description of itself begins with the name of the guest's architecture. */
int qemu_plugin_install(plugin_id id, const char *const *info, int argc, char **argv) {
    is_aarch64 = !strcmp(*info, "aarch64");
    qemu_plugin_register_vcpu_tb_trans_cb(id, block_is_translated);
    qemu_plugin_register_vcpu_syscall_cb(id, call_begins);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, call_ends);
    return 0;
}
