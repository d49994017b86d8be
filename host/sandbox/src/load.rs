//! From a component's bytes, or the cache, to something that can be called.

use std::hash::{Hash, Hasher};
use std::thread;

use loopx_kernel::pack::limits::{Limit, Limits};
use loopx_kernel::{Code, Error, Result, digest};
use twox_hash::XxHash64;
use wasmtime::Engine;
use wasmtime::component::{Component as Compiled, HasSelf, Linker};

use crate::bindings::{Pack, PackPre};
use crate::guest::Guest;
use crate::limiter::mib;
use crate::{Cache, Component, engine, inspect, wasi};

const COMPILER_STACK: usize = 16 << 20;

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
        let mut hasher = XxHash64::default();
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
        reason = "loading native code; `compile` wrote it to a private folder, and its \
            checksum holds"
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
    pub fn compile(
        &self,
        pack: &str,
        digest: &str,
        bytes: &[u8],
        limits: &Limits,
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
        let compiled = self
            .compile_on_thread(bytes)
            .map_err(|cause| inspect::malformed(pack, &cause))?;
        let component = self.link(pack, &compiled)?;
        if let Ok(code) = compiled.serialize() {
            self.cache.put(&key, &code);
            self.cache.drop_unused();
        }
        Ok(component)
    }

    /// On a thread of its own, so that neither a small stack nor a compiler's panic ends the
    /// caller.
    fn compile_on_thread(&self, bytes: &[u8]) -> wasmtime::Result<Compiled> {
        thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(COMPILER_STACK);
            let compiler =
                builder.spawn_scoped(scope, || Compiled::from_binary(&self.engine, bytes))?;
            compiler
                .join()
                .unwrap_or_else(|_| Err(wasmtime::format_err!("the compiler gave up on it")))
        })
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
