# shellcheck shell=bash
# `./run fuzz`. `run` sources this file.
FUZZ_TARGETS=(config dispatcher elf sources)

# Each fuzz_seed_TARGET puts that target's first inputs in the working folder.
fuzz_seed_config() {
    cp "$ROOT"/conf/*.conf "$ROOT"/tests/fuzz/seeds/config/* .
    # Without comments, more mutations land on the syntax.
    sed -i '/^ *#/d; /^$/d' ./*.conf
    # The guard cuts a group of this size into chunks.
    echo "routers = { r = { backends = { $(printf 'b%d={};' {1..130}) }; }; };" >wide.conf
}

fuzz_seed_dispatcher() {
    cp "$ROOT"/tests/fuzz/seeds/requests/* .
    cat ./*.jsonl | split --lines=1
}

# Small builds of the example policy, so that most mutations land on a header or a table.
fuzz_seed_elf() {
    local build=(clang -Os -shared -fPIC -I"$ROOT/include" "$ROOT"/examples/policy/*_v1.c)

    "${build[@]}" -s -o plain.so
    "${build[@]}" -s -nostartfiles -Wl,-z,noseparate-code,-z,norelro -o packed.so
}

fuzz_seed_sources() {
    cp "$ROOT"/tests/fuzz/seeds/sources/* .
}

# Each mutation may insert a value at the edge of a range, or a short string from our own code.
fuzz_dictionary() {
    printf '"%s"\n' 9223372036854775807 9223372036854775808 4294967296 1e308 1e-308 1e999 -1 0.5 \
        null true false NaN +Inf '\xEF\xBB\xBF' '\x0D\x0A' '\\u0000' '\\ud800' '/*' '*/'
    case $1 in
    config) grep -rhoP 'SETTING\(\s*\K"\w+"' "$ROOT"/{cli,host-shims,lib,plugin} ;;
    dispatcher) grep -rhoP '"[a-z_]{2,20}"' "$ROOT/lib/requests" ;;
    esac | sort -u
}

# fuzz_target TARGET SECONDS. Its corpus grows from run to run.
fuzz_target() (
    local target=$1 seconds=$2 folder=$ROOT/build/fuzz/$1 scratch fixed_layout=()

    rm -rf "$folder/seeds"
    mkdir -p "$folder/seeds" "$folder/corpus"
    cd "$folder/seeds" && "fuzz_seed_$target" || exit
    fuzz_dictionary "$target" >"$folder/dictionary"
    # In memory, since the store syncs every change.
    scratch=$(mktemp -d -p /dev/shm tidegate-fuzz-XXXXXX) || exit
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" || exit
    # As for the unit tests, wide address randomisation crashes this release's sanitizers.
    ! setarch -R true 2>/dev/null || fixed_layout=(setarch -R)

    local fuzzer=("${fixed_layout[@]}" "$ROOT/build/fuzz/bin/fuzz_$target" -timeout=30
        -max_total_time="$seconds" -max_len=8192 -len_control=100 -entropic_scale_per_exec_time=1
        -dict="$folder/dictionary" -artifact_prefix="$folder/" "$folder/corpus" "$folder/seeds")
    # With no time it only replays its inputs, which gives the same result every time.
    ((seconds)) || fuzzer+=(-runs=0)
    TIMEFORMAT='processor: %0U s user, %0S s system'
    if ! { time "${fuzzer[@]}"; } &>"$folder/log"; then
        grep -v '^#[0-9]*\s*\(NEW\|REDUCE\|pulse\)' "$folder/log" | tail -n 60 >&2
        fail "fuzzing $target found a fault; the input and the log are in build/fuzz/$target"
    fi
    awk -v target="$target" '
        $2 == "INITED" { before = $4 }
        $2 == "DONE" { runs = substr($1, 2); after = $4 }
        END { printf "%s: %s inputs; edges from %s to %s; %s\n", target, runs, before, after, $0 }
    ' "$folder/log"
)

run_fuzz() {
    local seconds=600 target

    if [[ ${1-} =~ ^(0|[1-9][0-9]*)$ ]]; then
        seconds=$1
        shift
    fi
    (($#)) || set -- "${FUZZ_TARGETS[@]}"
    for target; do
        [[ " ${FUZZ_TARGETS[*]} " == *" $target "* ]] ||
            misused "no fuzz target \"$target\"; there are: ${FUZZ_TARGETS[*]}"
    done
    require_packages "${BENCH_PACKAGES[@]}" clang libclang-rt-14-dev llvm
    configure fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 \
        -DTIDEGATE_TESTS=ON -DTIDEGATE_SANITIZE=address,undefined,fuzzer-no-link
    build fuzz "${@/#/fuzz_}"
    for target; do
        fuzz_target "$target" "$seconds"
    done
}
