//! The parts of the C API that the crate uses. The headers say what each means, and
//! tests/hosts/rust/test_bindings.py has the C compiler check every line here against them.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_uint, c_void};

pub const TIDEGATE_NONE: i64 = -1;
pub const TIDEGATE_NOW: i64 = -1;

pub const TIDEGATE_BAD_REQUEST: u32 = 1;
pub const TIDEGATE_NOT_FOUND: u32 = 2;
pub const TIDEGATE_CONFLICT: u32 = 3;
pub const TIDEGATE_TOO_LARGE: u32 = 4;
pub const TIDEGATE_BUSY: u32 = 5;
pub const TIDEGATE_BAD_CONFIG: u32 = 6;
pub const TIDEGATE_NO_MEMORY: u32 = 7;
pub const TIDEGATE_POLICY_FAILED: u32 = 8;
pub const TIDEGATE_STORE_FAILED: u32 = 9;
pub const TIDEGATE_HOST_FAILED: u32 = 10;

pub const TIDEGATE_LOG_ERROR: u32 = 0;
pub const TIDEGATE_LOG_WARNING: u32 = 1;
pub const TIDEGATE_LOG_INFO: u32 = 2;

pub const TIDEGATE_BACKEND_READY: u32 = 0;
pub const TIDEGATE_BACKEND_UNINITIALIZED: u32 = 1;
pub const TIDEGATE_BACKEND_CONNECTING: u32 = 2;
pub const TIDEGATE_BACKEND_FAILED: u32 = 3;
pub const TIDEGATE_BACKEND_CLOSING: u32 = 4;
pub const TIDEGATE_BACKEND_CLOSED: u32 = 5;

pub const TIDEGATE_REJECT: u32 = 0;
pub const TIDEGATE_SEND: u32 = 1;
pub const TIDEGATE_QUEUE: u32 = 2;

pub const TIDEGATE_RELEASED: u32 = 0;
pub const TIDEGATE_RELEASE_FAILED: u32 = 1;
pub const TIDEGATE_RELEASE_EXPIRED: u32 = 2;

pub const TIDEGATE_HOLD: u32 = 0;
pub const TIDEGATE_UP: u32 = 1;
pub const TIDEGATE_DOWN: u32 = 2;
pub const TIDEGATE_FORCE_MIN: u32 = 3;
pub const TIDEGATE_UNAVAILABLE: u32 = 4;
pub const TIDEGATE_OFF: u32 = 5;
pub const TIDEGATE_OBSERVE: u32 = 6;
pub const TIDEGATE_MANUAL: u32 = 7;
pub const TIDEGATE_STOP: u32 = 8;

pub const TIDEGATE_MS: u32 = 1;
pub const TIDEGATE_BYTES: u32 = 2;
pub const TIDEGATE_OFFSETS: u32 = 3;

pub const TIDEGATE_OTHER: u32 = 0;
pub const TIDEGATE_OUTGOING: u32 = 1;
pub const TIDEGATE_TARGET: u32 = 2;

pub const TIDEGATE_UNNAMED: u32 = 0;
pub const TIDEGATE_AT: u32 = 1;
pub const TIDEGATE_DONE: u32 = 2;

pub const TIDEGATE_CUTOVER_HOLD: u32 = 0;
pub const TIDEGATE_CUTOVER_COMMIT: u32 = 1;
pub const TIDEGATE_CUTOVER_ROLLBACK: u32 = 2;

pub const TIDEGATE_CUTOVER_UNKNOWN: u32 = 0;
pub const TIDEGATE_CUTOVER_UNHYDRATED: u32 = 1;
pub const TIDEGATE_CUTOVER_LAGGING: u32 = 2;
pub const TIDEGATE_CUTOVER_SETTLING: u32 = 3;
pub const TIDEGATE_CUTOVER_AWAITING_APPROVAL: u32 = 4;
pub const TIDEGATE_CUTOVER_READY: u32 = 5;
pub const TIDEGATE_CUTOVER_TIMEOUT: u32 = 6;
pub const TIDEGATE_CUTOVER_NOT_CONVERGING: u32 = 7;
pub const TIDEGATE_CUTOVER_ABORTED: u32 = 8;
pub const TIDEGATE_CUTOVER_DIVERGED: u32 = 9;

pub const TIDEGATE_RUN_ACCEPTED: u32 = 0;
pub const TIDEGATE_RUN_RUNNING: u32 = 1;
pub const TIDEGATE_RUN_PUBLISHING: u32 = 2;
pub const TIDEGATE_RUN_SUCCEEDED: u32 = 3;
pub const TIDEGATE_RUN_FAILED: u32 = 4;
pub const TIDEGATE_RUN_CANCELLED: u32 = 5;
pub const TIDEGATE_RUN_INTERRUPTED: u32 = 6;
pub const TIDEGATE_RUN_UNSETTLED: u32 = 7;

pub const TIDEGATE_UNIT_PENDING: u32 = 0;
pub const TIDEGATE_UNIT_OPTIMIZED: u32 = 1;
pub const TIDEGATE_UNIT_UNCHANGED: u32 = 2;
pub const TIDEGATE_UNIT_FAILED: u32 = 3;
pub const TIDEGATE_DEFERRED_HOLD: u32 = 4;
pub const TIDEGATE_DEFERRED_RUN_BYTES: u32 = 5;
pub const TIDEGATE_DEFERRED_UNIT_BYTES: u32 = 6;
pub const TIDEGATE_DEFERRED_CONFLICT: u32 = 7;

pub const TIDEGATE_MAYBE_COMMITTED: u32 = 0;
pub const TIDEGATE_COMMITTED: u32 = 1;
pub const TIDEGATE_NOT_COMMITTED: u32 = 2;

pub const TIDEGATE_RUN_CANCEL: u32 = 3;

pub const TIDEGATE_CLASSIC: u32 = 0;
pub const TIDEGATE_DISKLESS: u32 = 1;
pub const TIDEGATE_SWITCHED: u32 = 2;

pub const TIDEGATE_REASSIGN_START: u32 = 0;
pub const TIDEGATE_REASSIGN_PROGRESS: u32 = 1;
pub const TIDEGATE_REASSIGN_ISR: u32 = 2;
pub const TIDEGATE_REASSIGN_CANCEL: u32 = 3;

#[repr(C)]
pub struct tidegate([u8; 0]);

#[repr(C)]
pub struct tidegate_caller([u8; 0]);

#[repr(C)]
pub struct tidegate_dispatcher([u8; 0]);

#[repr(C)]
pub struct tidegate_gate([u8; 0]);

#[repr(C)]
pub struct tidegate_host_group([u8; 0]);

#[repr(C)]
pub struct tidegate_monitor([u8; 0]);

#[repr(C)]
pub struct tidegate_router([u8; 0]);

#[repr(C)]
pub struct tidegate_sample([u8; 0]);

#[repr(C)]
pub struct tidegate_shared_memory([u8; 0]);

#[repr(C)]
pub struct tidegate_writer([u8; 0]);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_backend_status {
    pub size: u32,
    pub state: u32,
    pub enabled: bool,
    pub removed: bool,
    pub queue_depth: u64,
    pub pins: u64,
    pub sent: u64,
    pub queued: u64,
    pub rejected: u64,
    pub name: [c_char; 128],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_budget {
    pub limit: i64,
    pub settled_at: i64,
    pub balance: f64,
    pub spent: f64,
    pub counted_from: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_commit {
    pub id: *const c_char,
    pub parent: *const c_char,
    pub nonce: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_commit_id {
    pub text: [c_char; 257],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_connection {
    pub timed_at: i64,
    pub meter_ended: u64,
    pub skipped: u64,
    pub span: f64,
    pub own_requests: f64,
    pub all_requests: f64,
    pub reserved: [u64; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_cutover {
    pub size: u32,
    pub id: *const c_char,
    pub has_started: bool,
    pub started: i64,
    pub need: i64,
    pub throttled: bool,
    pub probe: bool,
    pub unread: bool,
    pub replica_count: usize,
    pub replicas: *const tidegate_replica,
    pub collection_count: usize,
    pub collection_names: *const *const c_char,
    pub continues: bool,
    pub padding: [c_char; 7],
    pub report_interval: i64,
    pub unchanged_for: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_dispatcher_options {
    pub size: u32,
    pub keeps_time: bool,
    pub keeps_queues: bool,
    pub controls_refusal: *const c_char,
    pub context: *mut c_void,
    pub extend_status: Option<unsafe extern "C" fn(*mut c_void, *mut tidegate_writer)>,
    pub extend_monitor_status:
        Option<unsafe extern "C" fn(*mut c_void, *const c_char, *mut tidegate_writer)>,
    pub limit_moved: Option<unsafe extern "C" fn(*mut c_void, *const c_char)>,
    pub resumed: Option<unsafe extern "C" fn(*mut c_void, *const c_char)>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_draft {
    pub size: u32,
    pub conflict_count: usize,
    pub conflicts: *const i64,
    pub head: tidegate_commit_id,
    pub padding: [c_char; 7],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_error {
    pub code: c_int,
    pub message: [c_char; 1020],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_explanation {
    pub text: [c_char; 768],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_hint {
    pub name: *const c_char,
    pub age: i64,
    pub is_timed: bool,
    pub is_backlog: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_maintainer {
    pub size: u32,
    pub context: *mut c_void,
    pub hold: Option<
        unsafe extern "C" fn(
            *mut c_void,
            *const tidegate_submission,
            *mut tidegate_commit_id,
            *mut tidegate_error,
        ) -> bool,
    >,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
    pub work: Option<unsafe extern "C" fn(*mut c_void, *const tidegate_work_unit) -> u32>,
    pub publish: Option<unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char) -> u32>,
    pub read_history: Option<
        unsafe extern "C" fn(
            *mut c_void,
            *const c_char,
            *const c_char,
            *mut tidegate_page,
            *mut tidegate_error,
        ) -> bool,
    >,
    pub prepare:
        Option<unsafe extern "C" fn(*mut c_void, *mut tidegate_draft, *mut tidegate_error) -> bool>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_manual_limit {
    pub size: u32,
    pub limit: i64,
    pub duration: i64,
    pub reason: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_members {
    pub count: usize,
    pub ids: [i64; 64],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_meter {
    pub ended: u64,
    pub held_up: u64,
    pub weights: [u64; 256],
    pub earlier: [f32; 256],
    pub longest_unfinished: i64,
    pub taken_at: i64,
    pub ended_at_take: u64,
    pub to_repeat: tidegate_reading,
    pub reserved: [u64; 8],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_monitor_status {
    pub size: u32,
    pub action: u32,
    pub limit: i64,
    pub would: i64,
    pub min_limit: i64,
    pub max_limit: i64,
    pub busy: f64,
    pub signal: tidegate_reading,
    pub smoothed: tidegate_reading,
    pub stale: bool,
    pub durable: bool,
    pub remaining: i64,
    pub plugin: [c_char; 128],
    pub version: [c_char; 128],
    pub reason: [c_char; 1025],
    pub why: [c_char; 512],
    pub signal_count: usize,
    pub governing: usize,
    pub signals: [tidegate_signal_status; 8],
    pub work_remaining: tidegate_reading,
    pub finish: i64,
    pub deadline: i64,
    pub deadline_at_risk: bool,
    pub shadow: i64,
    pub shadow_action: u32,
    pub shadow_plugin: [c_char; 128],
    pub shadow_version: [c_char; 128],
    pub store_doubt: tidegate_error,
    pub padding: [c_char; 4],
    pub stale_after: i64,
    pub is_backlog: [bool; 8],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_options {
    pub size: u32,
    pub config_path: *const c_char,
    pub policy_dir: *const c_char,
    pub default_limit: i64,
    pub host_group: *const tidegate_host_group,
    pub log: Option<unsafe extern "C" fn(*mut c_void, u32, *const c_char)>,
    pub context: *mut c_void,
    pub ignore_state_dir: bool,
    pub peek_state_dir: bool,
    pub uses_library_clock: bool,
    pub publish: Option<
        unsafe extern "C" fn(
            *mut c_void,
            Option<unsafe extern "C" fn(*mut c_void, *const tidegate_sample)>,
            *mut c_void,
        ),
    >,
    pub frontier_unit: u32,
    pub shared_memory: *const tidegate_shared_memory,
    pub routes_only: bool,
    pub padding: [c_char; 7],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_pace {
    pub size: u32,
    pub action: u32,
    pub limit: i64,
    pub would: i64,
    pub smoothed: tidegate_reading,
    pub shadow: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_pacer {
    pub batch_time: i64,
    pub max_batch: i64,
    pub budget: tidegate_budget,
    pub remaining: tidegate_reading,
    pub asked_at: i64,
    pub granted: f64,
    pub reserved: [u64; 7],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_page {
    pub size: u32,
    pub add: Option<unsafe extern "C" fn(*mut tidegate_page, *const tidegate_commit) -> bool>,
    pub gone: bool,
    pub padding: [c_char; 7],
    pub head: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_partition {
    pub size: u32,
    pub storage: u32,
    pub high_watermark: i64,
    pub seal: i64,
    pub min_isr: i64,
    pub leader: i64,
    pub replicas: tidegate_members,
    pub isr: tidegate_members,
    pub adding: tidegate_members,
    pub removing: tidegate_members,
    pub elr: tidegate_members,
    pub hand_off: tidegate_members,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_position {
    pub mark: u32,
    pub has_as_of: bool,
    pub frontier: i64,
    pub as_of: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_progress {
    pub size: u32,
    pub state: u32,
    pub unresolved: bool,
    pub exhausted: bool,
    pub max_hold: i64,
    pub held: i64,
    pub unit: i64,
    pub stopped_at: i64,
    pub first_unit: i64,
    pub units_passed: i64,
    pub units_run: i64,
    pub bytes_run: i64,
    pub cursor: [c_char; 257],
    pub padding: [c_char; 7],
    pub retries: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_quota_meter {
    pub searched_at: i64,
    pub taken_at: i64,
    pub usage: i64,
    pub period: i64,
    pub cores: f64,
    pub last: tidegate_reading,
    pub folder: [c_char; 512],
    pub reserved: [u64; 4],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_reading {
    pub known: bool,
    pub value: f64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_readings {
    pub size: u32,
    pub signal: tidegate_reading,
    pub r#override: tidegate_reading,
    pub used: tidegate_reading,
    pub demand: tidegate_reading,
    pub remaining: tidegate_reading,
    pub signal_count: usize,
    pub signals: *const tidegate_signal,
    pub hint_count: usize,
    pub hints: *const tidegate_hint,
    pub quota_use: tidegate_reading,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_reassignment {
    pub size: u32,
    pub event: u32,
    pub target: tidegate_members,
    pub replica: i64,
    pub offset: i64,
    pub isr: tidegate_members,
    pub unclean: tidegate_members,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_replica {
    pub id: *const c_char,
    pub role: u32,
    pub age: i64,
    pub positions: *const tidegate_position,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_response {
    pub code: c_int,
    pub text: *const c_char,
    pub length: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_route {
    pub size: u32,
    pub routing: u32,
    pub rejection: u32,
    pub backend_index: i32,
    pub rule: u32,
    pub line: u32,
    pub generation: u64,
    pub backend: [c_char; 128],
    pub reason: [c_char; 512],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_run {
    pub size: u32,
    pub id: *const c_char,
    pub submission: *const tidegate_submission,
    pub progress: *const tidegate_progress,
    pub outcomes: *const u8,
    pub head: *const c_char,
    pub nonce: *const c_char,
    pub submitted: i64,
    pub updated: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_run_event {
    pub size: u32,
    pub op: u32,
    pub id: *const c_char,
    pub is_no_retry: bool,
    pub unit: *const c_char,
    pub outcome: u32,
    pub head: *const c_char,
    pub publication: u32,
    pub resource: *const c_char,
    pub gone: bool,
    pub commit_count: usize,
    pub commits: *const tidegate_commit,
    pub conflict_count: usize,
    pub conflicts: *const i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_signal {
    pub name: *const c_char,
    pub reading: tidegate_reading,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_signal_status {
    pub name: [c_char; 128],
    pub busy: f64,
    pub stop_at: tidegate_reading,
    pub raw: tidegate_reading,
    pub smoothed: tidegate_reading,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_status {
    pub size: u32,
    pub generation: u64,
    pub failed_reloads: u64,
    pub plugin: [c_char; 128],
    pub version: [c_char; 128],
    pub last_reload: tidegate_error,
    pub last_peek: tidegate_error,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_submission {
    pub size: u32,
    pub id: *const c_char,
    pub resource: *const c_char,
    pub principal: *const c_char,
    pub work: *const c_char,
    pub has_max_hold: bool,
    pub max_hold: i64,
    pub unit_count: usize,
    pub units: *const tidegate_work_unit,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_text {
    pub bytes: *const c_char,
    pub length: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_ticker {
    pub began_at: i64,
    pub postponed_to: i64,
    pub reserved: [u64; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_ticket {
    pub size: u32,
    pub now: i64,
    pub id: *const c_char,
    pub pin: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_turn {
    pub batch: i64,
    pub wait: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_verdict {
    pub size: u32,
    pub ruling: u32,
    pub reason: u32,
    pub unit: u32,
    pub forced: bool,
    pub recalled: bool,
    pub lag: i64,
    pub replica: i64,
    pub collection: i64,
    pub ready: u32,
    pub lagging: u32,
    pub unknown: u32,
    pub unhydrated: u32,
    pub hopeless: u32,
    pub has_trend: bool,
    pub trend: f64,
    pub ready_in: i64,
    pub decided: i64,
    pub confirmed: bool,
    pub deferred: bool,
    pub padding: [c_char; 6],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tidegate_work_unit {
    pub name: *const c_char,
    pub bytes: i64,
}

unsafe extern "C" {
    pub fn tidegate_open(
        options: *const tidegate_options,
        error: *mut tidegate_error,
    ) -> *mut tidegate;
    pub fn tidegate_reload(library: *mut tidegate, error: *mut tidegate_error) -> c_int;
    pub fn tidegate_reload_bytes(
        library: *mut tidegate,
        bytes: *const c_void,
        length: usize,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_upkeep(library: *mut tidegate) -> bool;
    pub fn tidegate_refresh(library: *mut tidegate, error: *mut tidegate_error) -> c_int;
    pub fn tidegate_close(library: *mut tidegate);
    pub fn tidegate_status(library: *mut tidegate, status: *mut tidegate_status) -> c_int;
    pub fn tidegate_describe(library: *mut tidegate) -> *mut c_char;
    pub fn tidegate_result_name(result: c_int) -> *const c_char;
    pub fn tidegate_router_open(
        library: *mut tidegate,
        name: *const c_char,
    ) -> *mut tidegate_router;
    pub fn tidegate_router_close(router: *mut tidegate_router);
    pub fn tidegate_router_route(
        router: *mut tidegate_router,
        count: usize,
        names: *const *const c_char,
        values: *const tidegate_text,
        ticket: *const tidegate_ticket,
        route: *mut tidegate_route,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_router_unpin(
        router: *mut tidegate_router,
        pin: *const c_char,
        was_pinned: *mut bool,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_caller_open(
        router: *mut tidegate_router,
        attributes: *const *const c_char,
        backends: *const *const c_char,
    ) -> *mut tidegate_caller;
    pub fn tidegate_caller_close(caller: *mut tidegate_caller);
    pub fn tidegate_route(
        caller: *mut tidegate_caller,
        values: *const tidegate_text,
        route: *mut tidegate_route,
    ) -> c_int;
    pub fn tidegate_route_ticket(
        caller: *mut tidegate_caller,
        values: *const tidegate_text,
        ticket: *const tidegate_ticket,
        route: *mut tidegate_route,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_routing_name(routing: u32) -> *const c_char;
    pub fn tidegate_router_sweep(
        router: *mut tidegate_router,
        now: i64,
        visit: Option<unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char, u32)>,
        context: *mut c_void,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_router_set_backend(
        router: *mut tidegate_router,
        now: i64,
        backend: *const c_char,
        state: u32,
        visit: Option<unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char, u32)>,
        context: *mut c_void,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_router_withdraw(router: *mut tidegate_router, id: *const c_char) -> bool;
    pub fn tidegate_router_each_backend(
        router: *mut tidegate_router,
        visit: Option<unsafe extern "C" fn(*mut c_void, *const tidegate_backend_status)>,
        context: *mut c_void,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_backend_state_name(state: u32) -> *const c_char;
    pub fn tidegate_release_name(release: u32) -> *const c_char;
    pub fn tidegate_monitor_open(
        library: *mut tidegate,
        name: *const c_char,
    ) -> *mut tidegate_monitor;
    pub fn tidegate_monitor_close(monitor: *mut tidegate_monitor);
    pub fn tidegate_monitor_tick(
        monitor: *mut tidegate_monitor,
        now: i64,
        readings: *const tidegate_readings,
        pace: *mut tidegate_pace,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_monitor_limit(
        monitor: *mut tidegate_monitor,
        now: i64,
        limit: *mut i64,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_action_name(action: u32) -> *const c_char;
    pub fn tidegate_monitor_set_limit(
        monitor: *mut tidegate_monitor,
        now: i64,
        manual: *const tidegate_manual_limit,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_monitor_resume(
        monitor: *mut tidegate_monitor,
        now: i64,
        reason: *const c_char,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_monitor_status(
        monitor: *mut tidegate_monitor,
        now: i64,
        status: *mut tidegate_monitor_status,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_gate_open(library: *mut tidegate, name: *const c_char) -> *mut tidegate_gate;
    pub fn tidegate_gate_close(gate: *mut tidegate_gate);
    pub fn tidegate_cutover_decide(
        gate: *mut tidegate_gate,
        now: i64,
        given: *const tidegate_cutover,
        verdict: *mut tidegate_verdict,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_cutover_explain(
        cutover: *const tidegate_cutover,
        verdict: *const tidegate_verdict,
        out: *mut tidegate_explanation,
    );
    pub fn tidegate_cutover_approve(
        gate: *mut tidegate_gate,
        now: i64,
        id: *const c_char,
        note: *const c_char,
        verdict: *mut tidegate_verdict,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_cutover_abort(
        gate: *mut tidegate_gate,
        now: i64,
        id: *const c_char,
        note: *const c_char,
        verdict: *mut tidegate_verdict,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_ruling_name(ruling: u32) -> *const c_char;
    pub fn tidegate_cutover_reason_name(reason: u32) -> *const c_char;
    pub fn tidegate_run_step(
        gate: *mut tidegate_gate,
        now: i64,
        event: *const tidegate_run_event,
        run: *mut *const tidegate_run,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_run_lookup(
        gate: *mut tidegate_gate,
        id: *const c_char,
        run: *mut *const tidegate_run,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_run_release(run: *const tidegate_run);
    pub fn tidegate_run_each(
        gate: *mut tidegate_gate,
        visit: Option<unsafe extern "C" fn(*mut c_void, *const tidegate_run)>,
        context: *mut c_void,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_run_explain(run: *const tidegate_run, out: *mut tidegate_explanation);
    pub fn tidegate_run_state_name(state: u32) -> *const c_char;
    pub fn tidegate_outcome_name(outcome: u32) -> *const c_char;
    pub fn tidegate_metrics_text(library: *mut tidegate) -> *mut c_char;
    pub fn tidegate_meter_add(
        meter: *mut tidegate_meter,
        connection: *mut tidegate_connection,
        now: i64,
        waited: i64,
    );
    pub fn tidegate_meter_count(meter: *mut tidegate_meter, requests: u64);
    pub fn tidegate_meter_add_waits(
        meter: *mut tidegate_meter,
        requests: f64,
        shortest: i64,
        longest: i64,
    );
    pub fn tidegate_meter_add_unfinished(
        meter: *mut tidegate_meter,
        connection: *const tidegate_connection,
        now: i64,
        waited: i64,
        is_blocked: bool,
    );
    pub fn tidegate_meter_take(
        meter: *mut tidegate_meter,
        now: i64,
        quantile: f64,
        readings: *mut tidegate_readings,
    );
    pub fn tidegate_quota_meter_take(
        meter: *mut tidegate_quota_meter,
        now: i64,
    ) -> tidegate_reading;
    pub fn tidegate_ticker_wait(ticker: *mut tidegate_ticker, now: i64, interval: i64) -> i64;
    pub fn tidegate_pacer_ask(pacer: *mut tidegate_pacer, now: i64) -> tidegate_turn;
    pub fn tidegate_pacer_report(
        pacer: *mut tidegate_pacer,
        now: i64,
        done: f64,
        remaining: tidegate_reading,
    );
    pub fn tidegate_pacer_take(
        pacer: *mut tidegate_pacer,
        now: i64,
        readings: *mut tidegate_readings,
    );
    pub fn tidegate_pacer_set_limit(pacer: *mut tidegate_pacer, now: i64, limit: i64);
    pub fn tidegate_reassign(
        gate: *mut tidegate_gate,
        event: *const tidegate_reassignment,
        partition: *mut tidegate_partition,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_dispatcher_open(
        library: *mut tidegate,
        options: *const tidegate_dispatcher_options,
        error: *mut tidegate_error,
    ) -> *mut tidegate_dispatcher;
    pub fn tidegate_dispatcher_close(dispatcher: *mut tidegate_dispatcher);
    pub fn tidegate_dispatch_json(
        dispatcher: *mut tidegate_dispatcher,
        op: *const c_char,
        json: *const c_char,
        length: usize,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_answer_json(dispatcher: *mut tidegate_dispatcher) -> tidegate_response;
    pub fn tidegate_http_status(result: c_int) -> c_uint;
    pub fn tidegate_settle(
        gate: *mut tidegate_gate,
        host: *const tidegate_maintainer,
        error: *mut tidegate_error,
    ) -> c_int;
    pub fn tidegate_maintain(
        gate: *mut tidegate_gate,
        host: *const tidegate_maintainer,
        submission: *const tidegate_submission,
        run: *mut *const tidegate_run,
        error: *mut tidegate_error,
    ) -> c_int;
}
