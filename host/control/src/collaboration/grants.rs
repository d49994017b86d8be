//! The owner's grants, each from one source to one recipient.

use loopx_api::{GrantReply, GrantSource, RevokeSource};
use loopx_kernel::collaboration::{Address, Member, Recipient, SourceGrant};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result};
use loopx_store::Tx;

use super::routes::Routes;
use super::views::RequestViews;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// The owner may name a recipient with or without its version.
fn recipient_in(text: &str) -> Result<(Recipient, Option<Address>)> {
    match text.parse::<Address>() {
        Ok(address) => Ok((address.recipient.clone(), Some(address))),
        Err(_) => Ok((text.parse()?, None)),
    }
}

/// Grants and revokes sources.
pub struct SourceGrants<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) routes: &'a Routes<'a>,
    pub(crate) request_views: &'a RequestViews<'a>,
}

handles!(SourceGrants: GrantSource => grant, RevokeSource => revoke);

impl SourceGrants<'_> {
    fn grant(&self, GrantSource { from, to }: GrantSource) -> Result<GrantReply> {
        let (from, (recipient, named)): (Member, _) = (from.parse()?, recipient_in(&to)?);
        let terms = format!(
            "You are about to let {from} send requests to {recipient}, and read its conclusions."
        );
        if recipient == Recipient::Agent(from.clone()) {
            let message = "an agent does not send requests to itself";
            let hint = "Name another recipient.";
            return Err(Error::invalid(message, hint));
        }
        self.storage.write(|tx| {
            from.check_registered(&*self.registry.current()?)?;
            let address = self.routes.resolve(tx, &recipient)?;
            self.context.confirm_about(&terms, &address)?;
            named.map_or(Ok(()), |named| named.check_is(&address))?;
            match tx.find::<SourceGrant>(&SourceGrant::key(&from, &recipient))? {
                Some(same) if same.is_live() && same.to == address => Ok(GrantReply {
                    grant: self.request_views.grant_view(tx, &same),
                }),
                _ => self.put_grant(
                    tx,
                    &SourceGrant::new(from, address, self.context.now()),
                    "given",
                ),
            }
        })
    }

    /// Works even if the source or the recipient is unavailable or no longer registered.
    fn revoke(&self, RevokeSource { from, to }: RevokeSource) -> Result<GrantReply> {
        let (from, (recipient, _)): (Member, _) = (from.parse()?, recipient_in(&to)?);
        let terms = format!("You are about to stop requests from {from} to {recipient}.");
        self.storage.write(|tx| {
            let mut grant: SourceGrant = tx
                .find::<SourceGrant>(&SourceGrant::key(&from, &recipient))?
                .ok_or_else(|| {
                    let message = format!("{from} has never had a grant to {recipient}");
                    let hint = "`loopx conversation show` lists the grants.";
                    Error::new(Code::NotFound, message, hint)
                })?;
            self.context.confirm_about(&terms, &grant)?;
            if !grant.is_live() {
                return Ok(GrantReply {
                    grant: self.request_views.grant_view(tx, &grant),
                });
            }
            grant.revoked_at = Some(self.context.now());
            self.put_grant(tx, &grant, "revoked")
        })
    }

    fn put_grant(&self, tx: &Tx<'_>, grant: &SourceGrant, change: &str) -> Result<GrantReply> {
        tx.put(grant)?;
        let summary = format!("the grant from {} to {} was {change}", grant.from, grant.to);
        let entry = self
            .context
            .entry(Some(&grant.from.goal_id), "source_grant", summary);
        tx.log(&entry)?;
        Ok(GrantReply {
            grant: self.request_views.grant_view(tx, grant),
        })
    }
}
