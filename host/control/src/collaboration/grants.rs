//! The owner's grants, each from one source to one recipient.

use loopx_kernel::collaboration::{Address, Member, Recipient, SourceGrant};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result};
use loopx_store::Tx;

use super::GrantView;
use crate::Project;

/// The owner may name a recipient with or without its version.
fn recipient_in(text: &str) -> Result<(Recipient, Option<Address>)> {
    match text.parse::<Address>() {
        Ok(address) => Ok((address.recipient.clone(), Some(address))),
        Err(_) => Ok((text.parse()?, None)),
    }
}

impl Project {
    /// `from` is `GOAL/AGENT`; `to` is a recipient or its address. Honours `RecipientView::seen`.
    pub fn grant_source(&self, from: &str, to: &str) -> Result<GrantView> {
        let (from, (recipient, named)): (Member, _) = (from.parse()?, recipient_in(to)?);
        let what = format!(
            "You are about to let {from} send requests to {recipient}, and read its conclusions."
        );
        self.owner("conversation grant", &what)?;
        if recipient == Recipient::Agent(from.clone()) {
            return Err(Error::invalid(
                "an agent does not send requests to itself",
                "Name another recipient.",
            ));
        }
        self.write(|tx| {
            from.check_registered(&*self.registry()?)?;
            let address = self.resolve(tx, &recipient)?;
            self.check_seen(&address)?;
            named.map_or(Ok(()), |named| named.check_is(&address))?;
            match tx.find::<SourceGrant>(&SourceGrant::key(&from, &recipient))? {
                Some(same) if same.is_live() && same.to == address => {
                    Ok(self.grant_view(tx, &same))
                }
                _ => self.put_grant(tx, &SourceGrant::new(from, address, self.now()), "given"),
            }
        })
    }

    /// Needs neither end to be available, or still registered. Honours `GrantView::seen`.
    pub fn revoke_source(&self, from: &str, to: &str) -> Result<GrantView> {
        let (from, (recipient, _)): (Member, _) = (from.parse()?, recipient_in(to)?);
        self.owner(
            "conversation revoke",
            &format!("You are about to stop requests from {from} to {recipient}."),
        )?;
        self.write(|tx| {
            let mut grant: SourceGrant = tx
                .find(&SourceGrant::key(&from, &recipient))?
                .ok_or_else(|| {
                    let message = format!("{from} has never had a grant to {recipient}");
                    Error::new(
                        Code::NotFound,
                        message,
                        "`loopx conversation show` lists the grants.",
                    )
                })?;
            self.check_seen(&grant)?;
            if !grant.is_live() {
                return Ok(self.grant_view(tx, &grant));
            }
            grant.revoked_at = Some(self.now());
            self.put_grant(tx, &grant, "revoked")
        })
    }

    fn put_grant(&self, tx: &Tx<'_>, grant: &SourceGrant, change: &str) -> Result<GrantView> {
        tx.put(grant)?;
        let summary = format!("the grant from {} to {} was {change}", grant.from, grant.to);
        tx.log(&self.entry(Some(&grant.from.goal_id), "source_grant", summary))?;
        Ok(self.grant_view(tx, grant))
    }
}
