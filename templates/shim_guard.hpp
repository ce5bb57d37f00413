#include <setjmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <sstream>
#include <stdexcept>
#include <string>

// What would kill the process ends the call instead. The compiler's sanitizers put a check before
// each division, signed operation, array index and memory access; the handlers are those below.
#define CUBIND_UNCHECKED __attribute__((no_sanitize("undefined", "kernel-address"), noinline))

// Nothing else is visible, so what the headers define is left out unless a thunk uses it.
#define CUBIND_LINKED extern "C" __attribute__((externally_visible))

namespace cubind {

// In the order of the exceptions in `_support/cxx/shim.py`.
enum Outcome { done, zero_division, overflow, bad_index, bad_address, failed };

using Thunk = void (*)(void **, void *, std::ostream &);
extern const Thunk thunks[];

struct Frame {
    jmp_buf escape;
    std::uintptr_t readable_page;
    const std::uintptr_t *fences;  // the start and end of each range after an array, and a zero
};
static thread_local Frame *frame;
static thread_local char reason[1024];
static thread_local std::string output;

[[noreturn]] CUBIND_UNCHECKED static void fail(Outcome outcome, const char *what, const char *more = "") {
    std::snprintf(reason, sizeof reason, "%s%s", what, more);
    longjmp(frame->escape, outcome);
}

// The kernel reads a signal set before it looks at the request, which is an invalid one.
CUBIND_UNCHECKED static void check(std::uintptr_t address, std::size_t size) {
    if (!frame || !size) return;
    for (auto fence = frame->fences; *fence; fence += 2)
        if (address < fence[1] && address + size > fence[0]) fail(bad_index, "index out of range");
    auto stack = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    if (address > stack && address < reinterpret_cast<std::uintptr_t>(frame)) return;
    for (auto page = address >> 12; page <= (address + size - 1) >> 12; ++page) {
        if (page && page == frame->readable_page) continue;
        if (!page || (syscall(SYS_rt_sigprocmask, -1, page << 12, nullptr, 8), errno == EFAULT))
            fail(bad_address, "it would follow a pointer that is null or not in host memory");
        frame->readable_page = page;
    }
}

// For an exception that leaves a `noexcept` function. Outside a call, nothing changes.
static const std::terminate_handler earlier = std::set_terminate([] {
    if (frame) fail(failed, "it called std::terminate");
    earlier();
});

CUBIND_UNCHECKED static int attempt(int index, void **arguments, void *out, std::ostream &text) {
    try {
        thunks[index](arguments, out, text);
        return done;
    } catch (const std::exception &error) {
        std::snprintf(reason, sizeof reason, "%s", error.what());
        return dynamic_cast<const std::out_of_range *>(&error) ? bad_index : failed;
    } catch (...) {
        std::snprintf(reason, sizeof reason, "an exception was thrown");
        return failed;
    }
}

}  // namespace cubind

#define CUBIND_HANDLER(name, ...) \
    CUBIND_LINKED CUBIND_UNCHECKED void name(void *data, void *left, void *right) { __VA_ARGS__; }
#define CUBIND_OVERFLOW(name) \
    CUBIND_HANDLER(__ubsan_handle_##name, cubind::fail(cubind::overflow, "integer overflow"))
#define CUBIND_ACCESS(suffix, size)                                                           \
    CUBIND_HANDLER(__asan_load##suffix##_noabort, cubind::check(std::uintptr_t(data), size)) \
    CUBIND_HANDLER(__asan_store##suffix##_noabort, cubind::check(std::uintptr_t(data), size))

CUBIND_OVERFLOW(add_overflow)
CUBIND_OVERFLOW(sub_overflow)
CUBIND_OVERFLOW(mul_overflow)
CUBIND_OVERFLOW(negate_overflow)
CUBIND_OVERFLOW(shift_out_of_bounds)
CUBIND_HANDLER(__ubsan_handle_divrem_overflow,
               right ? cubind::fail(cubind::overflow, "integer overflow")
                     : cubind::fail(cubind::zero_division, "integer division by zero"))
CUBIND_HANDLER(__ubsan_handle_out_of_bounds, cubind::fail(cubind::bad_index, "index out of range"))
CUBIND_HANDLER(__ubsan_handle_missing_return, cubind::fail(cubind::failed, "it returned no value"))
CUBIND_HANDLER(__ubsan_handle_builtin_unreachable, cubind::fail(cubind::failed, "unreachable code"))
CUBIND_HANDLER(__wrap___assert_fail, cubind::fail(cubind::failed, "assertion failed: ", (char *)data))
CUBIND_HANDLER(__wrap_abort, cubind::fail(cubind::failed, "it called abort"))
CUBIND_HANDLER(__asan_handle_no_return)
CUBIND_HANDLER(__asan_before_dynamic_init)
CUBIND_HANDLER(__asan_after_dynamic_init)
CUBIND_ACCESS(1, 1)
CUBIND_ACCESS(2, 2)
CUBIND_ACCESS(4, 4)
CUBIND_ACCESS(8, 8)
CUBIND_ACCESS(16, 16)
CUBIND_ACCESS(N, std::size_t(left))

// The sanitizer does not see into the C library, so its memory functions are checked on the way in.
#define CUBIND_WRAP(result, name, second, checks)                                          \
    extern "C" result __real_##name(void *, second, std::size_t);                          \
    CUBIND_LINKED CUBIND_UNCHECKED result __wrap_##name(void *a, second b, std::size_t size) { \
        using cubind::check;                                                               \
        checks;                                                                            \
        return __real_##name(a, b, size);                                                  \
    }
#define CUBIND_BOTH check(std::uintptr_t(a), size), check(std::uintptr_t(b), size)

CUBIND_WRAP(void *, memset, int, check(std::uintptr_t(a), size))
CUBIND_WRAP(void *, memcpy, void *, CUBIND_BOTH)
CUBIND_WRAP(void *, memmove, void *, CUBIND_BOTH)
CUBIND_WRAP(int, memcmp, void *, CUBIND_BOTH)
CUBIND_WRAP(std::size_t, strlen, void *, check(std::uintptr_t(a), 1))

#define CUBIND_ENTRY CUBIND_LINKED CUBIND_UNCHECKED __attribute__((visibility("default")))

// `message` gets the address and size of what the call printed or returned as text, or why it failed.
CUBIND_ENTRY int cubind_call(
    int index, void **arguments, void *out, const std::uintptr_t *fences, std::uintptr_t *message) {
    std::ostringstream text;
    cubind::Frame frame{};
    frame.fences = fences;
    int outcome = setjmp(frame.escape);
    if (!outcome) {
        cubind::frame = &frame;
        outcome = cubind::attempt(index, arguments, out, text);
    }
    cubind::frame = nullptr;
    cubind::output = outcome ? cubind::reason : text.str();
    message[0] = std::uintptr_t(cubind::output.data());
    message[1] = cubind::output.size();
    return outcome;
}

// `spans` gets the start and end of the object, and of its characters.
CUBIND_ENTRY void cubind_new_string(const char *data, std::size_t size, const void **spans) {
    auto made = new std::string(data, size);
    spans[0] = made, spans[1] = made + 1, spans[2] = made->data(), spans[3] = made->data() + size;
}

CUBIND_ENTRY void cubind_delete_string(std::string *made) { delete made; }

// The shim's own ELF header. <elf.h> has many macros, which might be names in the user's headers.
extern const struct cubind_elf {
    std::uint64_t before[4], table, between[2];
    std::uint16_t count;
} cubind_self __asm__("__ehdr_start") __attribute__((visibility("hidden")));

template <class Test>
CUBIND_UNCHECKED static bool cubind_any_segment(std::uint32_t flags, Test test) {
    struct Segment {
        std::uint32_t type, flags;
        std::uint64_t offset, start, physical, stored, size, alignment;
    };
    auto base = std::uintptr_t(&cubind_self);
    auto first = reinterpret_cast<const Segment *>(base + cubind_self.table);
    for (auto each = first; each < first + cubind_self.count; ++each)
        if (each->type == 1 /* loaded */ && each->flags & flags && test(base + each->start, each->size))
            return true;
    return false;
}

CUBIND_ENTRY int cubind_is_static(std::uintptr_t address) {
    auto holds = [=](std::uintptr_t start, std::size_t size) { return address - start < size; };
    return cubind_any_segment(4 /* readable */, holds);
}

CUBIND_ENTRY int cubind_has_static_pointer(std::uintptr_t low, std::uintptr_t high) {
    return cubind_any_segment(2 /* writable */, [=](std::uintptr_t start, std::size_t size) {
        for (auto at = (start + 7) / 8 * 8; at + 8 <= start + size; at += 8)
            if (*reinterpret_cast<std::uintptr_t *>(at) - low <= high - low) return true;
        return false;
    });
}
