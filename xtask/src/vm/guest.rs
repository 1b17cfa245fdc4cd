//! One kernel in QEMU, and the verdict of the tests in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::processor::{ARM64, Processor, X86_64};
use crate::shell::{command, target};

const TIME_LIMIT: &str = "30m";

#[derive(Clone)]
pub struct Guest {
    /// Such as `6.12` or `6.12-arm64`.
    pub name: String,
    pub series: String,
    pub processor: &'static Processor,
}

impl FromStr for Guest {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let (series, processor) = match name.split_once('-') {
            None => (name, &X86_64),
            Some((series, "arm64")) => (series, &ARM64),
            Some(_) => bail!("write a series such as 6.12, or 6.12-arm64"),
        };
        Ok(Self { name: name.into(), series: series.into(), processor })
    }
}

impl Guest {
    /// One of its files, such as `root.ext4`.
    pub fn file(&self, what: &str) -> PathBuf {
        target("vm").join(format!("{}-{what}", self.name))
    }

    pub fn boot(&self, kernel: &Path) -> Result<Child> {
        let (name, [console, results]) = (&self.name, self.processor.ports);
        // An earlier run's results must not stand in for a guest that never starts.
        fs::write(self.file("tests.log"), "")?;
        let mut qemu = command("timeout");
        qemu.args(["--foreground", TIME_LIMIT])
            .args(self.processor.qemu)
            .args(["-accel", "tcg", "-m", "2G", "-nodefaults", "-display", "none", "-nic", "none"])
            .args(["-no-reboot", "-kernel"])
            .arg(kernel.join("vmlinuz"))
            .arg("-append")
            .arg(format!(
                "root=/dev/nvme0n1 rootwait rw init=/init panic=-1 mitigations=off \
                 console={console} RESULTS={results}"
            ))
            .args(["-device", "nvme,drive=root,serial=root", "-drive"])
            // QEMU splits options at commas, so it is given names and not paths.
            .arg(format!("id=root,if=none,format=raw,snapshot=on,file={name}-root.ext4"))
            .args(["-serial", &format!("file:{name}-console.log")])
            .args(["-chardev", &format!("file,id=tests,path={name}-tests.log")])
            .args(self.processor.second_port)
            .current_dir(target("vm"))
            .stdin(Stdio::null());
        qemu.spawn().context("cannot start QEMU")
    }

    pub fn conclude(&self, mut qemu: Child, tests: &[String]) -> Result<()> {
        let status = qemu.wait()?;
        let output = String::from_utf8_lossy(&fs::read(self.file("tests.log"))?).replace('\r', "");
        println!("{output}");
        ensure!(status.success(), "QEMU failed or ran for over {TIME_LIMIT} ({status})");
        let console = || format!("console in {}", self.file("console.log").display());
        judge(&output, &self.series, tests).with_context(console)
    }
}

/// Silence is failure: the guest must name its kernel, and say that every test passed.
fn judge(output: &str, series: &str, tests: &[String]) -> Result<()> {
    ensure!(output.starts_with(&format!("Linux {series}.")), "the kernel did not come up");
    let says = |start: &str| output.lines().any(|line| line.starts_with(start));
    ensure!(says("exit status "), "the guest stopped without a verdict");
    let passed = says(&format!("test result: ok. {} passed; 0 failed", tests.len()));
    ensure!(passed && says("exit status 0"), "not all of the {} tests passed", tests.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::judge;

    #[test]
    fn only_a_whole_verdict_from_the_right_kernel_passes() {
        let tests = ["a".into(), "b".into()];
        let whole = "Linux 6.1.0\ntest result: ok. 2 passed; 0 failed; 0 ignored\nexit status 0\n";
        assert!(judge(whole, "6.1", &tests).is_ok());
        for (from, to) in [
            (whole, ""),
            ("6.1.0", "6.12.0"),
            ("2 passed", "1 passed"),
            ("status 0", "status 123"),
            ("exit status 0\n", ""),
        ] {
            assert!(judge(&whole.replace(from, to), "6.1", &tests).is_err(), "{from} -> {to}");
        }
    }
}
