//! What the summary says of programs that could notice the tracer.

use rtrace_collector::Findings;
use rtrace_tracer::Disturbance;

use crate::output::say;

pub fn warn(findings: &Findings) {
    for disturbance in &findings.disturbances {
        say!(
            "warning: {}",
            match disturbance {
                Disturbance::Debugger => {
                    "the run used a debugger or leak checker, which cannot work under ptrace and may have \
                 failed a test. Use eBPF (--sudo), or set ASAN_OPTIONS=detect_leaks=0"
                }
                Disturbance::Setuid => {
                    "the run started a setuid program, which does not gain its privileges under ptrace. \
                 Use eBPF (--sudo)"
                }
                Disturbance::Daemon => {
                    "the run left a daemon behind. Under ptrace it needs a tracer, so a helper stays \
                 until it ends"
                }
            }
        );
    }
}
