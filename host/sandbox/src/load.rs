//! From a component's bytes, or the cache, to something that can be called.

use std::hash::{Hash, Hasher};

use loopx_kernel::pack::limits::{Limit, Limits};
use loopx_kernel::{Code, Error, Result, digest};
use twox_hash::XxHash3_64;
use wasmtime::Engine;
use wasmtime::component::{Component as Compiled, HasSelf, Linker};

use crate::bindings::{Pack, PackPre};
use crate::compiler::{Compilation, compile_here, compile_in_process};
use crate::guest::Guest;
use crate::limiter::mib;
use crate::{Cache, Component, engine, inspect, wasi};

pub struct Sandbox {
    engine: Engine,
    linker: Linker<Guest>,
    cache: Cache,
    /// A hash of wasmtime's version, its settings and the processor.
    fingerprint: u64,
}

impl Sandbox {
    pub fn new(cache: Cache) -> Result<Self> {
        Self::start(cache)
            .map_err(|cause| Error::internal(format!("cannot start the sandbox: {cause:#}")))
    }

    fn start(cache: Cache) -> wasmtime::Result<Self> {
        let engine = engine::start()?;
        let mut linker = Linker::new(&engine);
        Pack::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
        wasi::add_to_linker(&mut linker)?;
        let mut hasher = XxHash3_64::default();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            engine,
            linker,
            cache,
            fingerprint: hasher.finish(),
        })
    }

    /// The component with this SHA-256, if it was compiled before and its entry is intact.
    #[expect(
        unsafe_code,
        reason = "loading native code; `compile` wrote it to a private folder, and its checksum \
                  holds"
    )]
    pub fn cached(&self, digest: &str) -> Option<Component> {
        let key = self.key(digest);
        let path = self.cache.checked_path(&key)?;
        // SAFETY: see above. Entries are replaced by renaming, so a mapped file never changes.
        let mapped = unsafe { Compiled::deserialize_file(&self.engine, path) }.ok();
        // SAFETY: the same bytes, copied, because a `noexec` mount refuses the mapping.
        let copied = || unsafe { Compiled::deserialize(&self.engine, self.cache.get(&key)?) }.ok();
        self.link("", &mapped.or_else(copied)?).ok()
    }

    /// Checks that `bytes` are a pack that this host can run, compiles them and caches the result.
    /// It runs in this process and with no limit, so it is for trusted code.
    pub fn compile(
        &self,
        pack: &str,
        digest: &str,
        bytes: &[u8],
        limits: &Limits,
    ) -> Result<Component> {
        self.compile_with(pack, digest, bytes, limits, |_| {
            Ok(compile_here(&self.engine, bytes))
        })
    }

    /// Like `compile`, in another process and within the limits for compiling.
    pub fn compile_untrusted(
        &self,
        pack: &str,
        digest: &str,
        bytes: &[u8],
        limits: &Limits,
    ) -> Result<Component> {
        self.compile_with(pack, digest, bytes, limits, |key| {
            self.compile_within(key, bytes, limits)
        })
    }

    #[expect(
        unsafe_code,
        reason = "loading native code that this program has just compiled"
    )]
    fn compile_with(
        &self,
        pack: &str,
        digest: &str,
        bytes: &[u8],
        limits: &Limits,
        compile: impl FnOnce(&str) -> Result<Compilation>,
    ) -> Result<Component> {
        if bytes.len() as u64 > mib(limits.component_mib) {
            return Err(limits.overrun(pack, Limit::Component));
        }
        inspect::check_header(pack, bytes)?;
        // The cache is keyed by digest, so a file that changed since it was checked must not enter
        // it.
        if digest::of_bytes(bytes) != digest {
            return Err(Error::new(
                Code::PackDigestMismatch,
                format!(
                    "pack `{pack}` does not have the SHA-256 {}",
                    digest::short(digest)
                ),
                "If the change is wanted, the owner can pin the new file with `loopx pack add`.",
            ));
        }

        let key = self.key(digest);
        let _lock = self.cache.lock(&key);
        if let Some(component) = self.cached(digest) {
            return Ok(component);
        }
        let code = match compile(&key)? {
            Compilation::Code(code) => code,
            Compilation::Malformed(why) => {
                return Err(inspect::malformed(pack, &wasmtime::Error::msg(why)));
            }
            Compilation::Exceeded(limit) => return Err(limits.overrun(pack, limit)),
        };
        // SAFETY: see above.
        let compiled = unsafe { Compiled::deserialize(&self.engine, &code) };
        let component = self.link(pack, &compiled.map_err(Error::internal)?)?;
        self.cache.put(&key, &code);
        self.cache.drop_unused();
        Ok(component)
    }

    /// A limit that was hit is remembered, so that the same work is not tried again.
    fn compile_within(&self, key: &str, bytes: &[u8], limits: &Limits) -> Result<Compilation> {
        let (key, basis) = (
            format!("overrun/{key}"),
            format!("{} {}", limits.compile_seconds, limits.compile_mib),
        );
        let mut known = [Limit::CompileTime, Limit::CompileMemory].into_iter();
        let earlier = self.cache.get_based_on(&key, &basis).unwrap_or_default();
        if let Some(limit) = known.find(|limit| format!("{limit:?}").as_bytes() == earlier) {
            return Ok(Compilation::Exceeded(limit));
        }
        let compilation = compile_in_process(bytes, limits)?;
        if let Compilation::Exceeded(limit) = &compilation {
            self.cache
                .put_based_on(&key, &basis, format!("{limit:?}").as_bytes());
        }
        Ok(compilation)
    }

    fn link(&self, pack: &str, compiled: &Compiled) -> Result<Component> {
        inspect::check_version(pack, compiled)?;
        let linked = self
            .linker
            .instantiate_pre(compiled)
            .map_err(|cause| inspect::unmet_import(pack, &cause))?;
        PackPre::new(linked)
            .map(Component::new)
            .map_err(|cause| inspect::unmet_export(pack, &cause))
    }

    fn key(&self, digest: &str) -> String {
        format!("component/{:016x}/{digest}", self.fingerprint)
    }
}
