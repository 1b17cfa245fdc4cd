//! The digest of a method's code. It leaves out lines, the names of locals, and the numbers that a
//! compiler gives to constants and lambdas, since an edit elsewhere moves those.

use std::fmt::{Debug, Write};

use cafebabe::attributes::{AttributeData, BootstrapMethodEntry, CodeData};
use cafebabe::bytecode::Opcode;
use cafebabe::constant_pool::{BootstrapArgument, Loadable};
use cafebabe::{ClassFile, MethodAccessFlags, MethodInfo};
use hashbrown::HashMap;
use rtrace_model::{Digest, short_digest};

#[derive(Default)]
pub struct Hasher(blake3::Hasher);

impl Write for Hasher {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.update(text.as_bytes());
        Ok(())
    }
}

impl Hasher {
    pub fn add(&mut self, value: impl Debug) -> &mut Self {
        let _ = write!(self, "{value:?}\0");
        self
    }

    pub fn digest(&self) -> Digest {
        short_digest(&self.0)
    }
}

pub fn digest(value: impl Debug) -> Digest {
    Hasher::default().add(value).digest()
}

pub fn signature(method: &MethodInfo) -> String {
    format!("{}{}", method.name, method.descriptor)
}

pub fn is_lambda(method: &MethodInfo) -> bool {
    let is_hidden = method.access_flags.contains(MethodAccessFlags::PRIVATE);
    is_hidden
        && (method.access_flags.contains(MethodAccessFlags::SYNTHETIC)
            || method.name.contains("$lambda"))
}

pub fn code_of<'a>(method: &'a MethodInfo<'a>) -> Option<&'a CodeData<'a>> {
    method.attributes.iter().find_map(|it| match &it.data {
        AttributeData::Code(code) => Some(code),
        _ => None,
    })
}

/// The methods of one class.
pub struct Bodies<'a> {
    class: &'a ClassFile<'a>,
    bootstraps: &'a [BootstrapMethodEntry<'a>],
    lambdas: HashMap<String, &'a MethodInfo<'a>>,
}

impl<'a> Bodies<'a> {
    pub fn of(class: &'a ClassFile<'a>) -> Self {
        let bootstraps = class.attributes.iter().find_map(|it| match &it.data {
            AttributeData::BootstrapMethods(all) => Some(all.as_slice()),
            _ => None,
        });
        let lambdas = class.methods.iter().filter(|it| is_lambda(it)).map(|it| (signature(it), it));
        Self { class, bootstraps: bootstraps.unwrap_or_default(), lambdas: lambdas.collect() }
    }

    pub fn lambda(&self, name: &str) -> &'a MethodInfo<'a> {
        self.lambdas[name]
    }

    /// A lambda counts by its place in `within`, which gains those that are new.
    pub fn add(&self, method: &MethodInfo, hasher: &mut Hasher, within: &mut Vec<String>) {
        let Some(code) = code_of(method) else { return };
        let steps = code.bytecode.as_ref().map_or(&[][..], |it| &it.opcodes);
        let step_at = |offset: i64| steps.partition_point(|it| (it.0 as i64) < offset);
        for (offset, step) in steps {
            let target = |jump: &i32| step_at(*offset as i64 + i64::from(*jump));
            match step {
                Opcode::Ldc(Loadable::Dynamic(it))
                | Opcode::LdcW(Loadable::Dynamic(it))
                | Opcode::Ldc2W(Loadable::Dynamic(it)) => {
                    self.add_bootstrap(it.attr_index, hasher.add(&it.name_and_type), within)
                }
                Opcode::Ldc(value) | Opcode::LdcW(value) => _ = hasher.add(value),
                Opcode::Invokedynamic(it) => {
                    self.add_bootstrap(it.attr_index, hasher.add(&it.name_and_type), within)
                }
                Opcode::Lookupswitch(table) => {
                    let cases = table.match_offsets.iter().map(|(key, jump)| (key, target(jump)));
                    hasher.add((target(&table.default), Vec::from_iter(cases)));
                }
                Opcode::Tableswitch(table) => {
                    let cases = Vec::from_iter(table.jumps.iter().map(target));
                    hasher.add((target(&table.default), table.low, cases));
                }
                _ => match jump_of(step) {
                    Some(jump) => _ = hasher.add((std::mem::discriminant(step), target(jump))),
                    None => _ = hasher.add(step),
                },
            }
        }
        for it in &code.exception_table {
            let places = [it.start_pc, it.end_pc, it.handler_pc].map(|at| step_at(at.into()));
            hasher.add((places, &it.catch_type));
        }
    }

    fn add_bootstrap(&self, number: u16, hasher: &mut Hasher, within: &mut Vec<String>) {
        let Some(bootstrap) = self.bootstraps.get(usize::from(number)) else { return };
        hasher.add(&bootstrap.method);
        for argument in &bootstrap.arguments {
            let lambda = match argument {
                BootstrapArgument::MethodHandle(it) if *it.class_name == *self.class.this_class => {
                    self.lambdas.get_key_value(&format!(
                        "{}{}",
                        it.member_ref.name, it.member_ref.descriptor
                    ))
                }
                _ => None,
            };
            match lambda {
                None => _ = hasher.add(argument),
                Some((name, lambda)) => {
                    within.extend((!within.contains(name)).then(|| name.clone()));
                    hasher.add((within.iter().position(|it| it == name), &lambda.descriptor));
                }
            }
        }
    }
}

fn jump_of<'a>(step: &'a Opcode) -> Option<&'a i32> {
    use Opcode::*;
    match step {
        Goto(jump) | Jsr(jump) | IfAcmpeq(jump) | IfAcmpne(jump) | IfIcmpeq(jump)
        | IfIcmpge(jump) | IfIcmpgt(jump) | IfIcmple(jump) | IfIcmplt(jump) | IfIcmpne(jump)
        | Ifeq(jump) | Ifge(jump) | Ifgt(jump) | Ifle(jump) | Iflt(jump) | Ifne(jump)
        | Ifnonnull(jump) | Ifnull(jump) => Some(jump),
        _ => None,
    }
}
