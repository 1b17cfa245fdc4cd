//! What the summary says of programs that could notice the tracer.

use rtrace_collector::Findings;
use rtrace_tracer::Disturbance;

use crate::output::say;

pub fn warn(findings: &Findings) {
    for disturbance in &findings.disturbances {
        say!(
            "warning: {}",
            match disturbance {
                Disturbance::Setuid => {
                    "a setuid program did not gain its privileges under ptrace, which may have \
                     failed a test. Use eBPF (--sudo)"
                }
            }
        );
    }
}
