//! Inputs on their way to the journal, with their bodies.

use jar_events::conversation::{Attachment, Prompt, Timing};
use jar_events::message::Image;
use jar_events::{Blob, Bodies, BranchName, Event, MissingBody, NewBodies, Text};
use jar_journal::Pin;
use jar_reducers::Utterance;
use jar_session::{Secrets, codec};

/// Inputs that become durable together. Their text can only enter through here, which removes API keys.
pub struct Inputs {
    pub(super) events: Vec<Event>,
    pub(super) bodies: NewBodies,
    secrets: Secrets,
    /// Keeps `gc` away from snapshot objects until the event that names them is synced.
    pub(crate) pin: Option<Pin>,
}

impl Inputs {
    pub fn new(secrets: &Secrets) -> Self {
        Self { events: Vec::new(), bodies: NewBodies::default(), secrets: secrets.clone(), pin: None }
    }

    pub fn push(&mut self, event: impl Into<Event>) {
        let mut event = event.into();
        if let Event::Snapshot(snapshot) = &mut event
            && let Some(BranchName::Inline(name)) = &snapshot.git_branch
        {
            snapshot.git_branch = Some(BranchName::Stored(self.text(name)));
        }
        self.events.push(event);
    }

    pub fn with(mut self, event: impl Into<Event>) -> Self {
        self.push(event);
        self
    }

    /// An event whose bodies another session holds.
    pub(crate) fn carry(&mut self, event: impl Into<Event>, from: &dyn Bodies) -> Result<(), MissingBody> {
        let event = event.into();
        for hash in codec::bodies_in(&event.encode()) {
            self.bodies.add_blob(&from.bytes(hash)?);
        }
        self.push(event);
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> Text {
        self.bodies.add_text(&self.secrets.scrub(text))
    }

    pub(crate) fn raw_output(&mut self, bytes: Vec<u8>) -> Blob {
        self.bodies.add_blob(&self.secrets.scrub_bytes(&bytes))
    }

    pub fn images(&mut self, images: Vec<Image<Vec<u8>>>) -> Vec<Image<Blob>> {
        let store =
            |image: Image<Vec<u8>>| Image { media_type: image.media_type, data: self.bodies.add_blob(&image.data) };
        images.into_iter().map(store).collect()
    }

    pub fn prompt(mut self, text: &str, images: Vec<Image<Vec<u8>>>, timing: Timing) -> Self {
        let prompt = Prompt { text: self.text(text), images: self.images(images), attached: Vec::new(), timing };
        self.with(prompt)
    }

    /// Adds these to the prompt that came last. An image that it has already is not sent twice.
    pub fn attaching(mut self, attached: &[Attachment<String>], images: Vec<Image<Vec<u8>>>) -> Self {
        let attached: Vec<_> =
            attached.iter().map(|attachment| attachment.with_text(self.text(&attachment.text))).collect();
        let images = self.images(images);
        if let Some(Event::Prompt(prompt)) = self.events.last_mut() {
            prompt.attached.extend(attached);
            for image in images {
                if !prompt.images.contains(&image) {
                    prompt.images.push(image);
                }
            }
        }
        self
    }

    pub fn say(mut self, utterance: &Utterance) -> Self {
        let mut events = utterance.to_events(&mut |text| self.text(text));
        self.events.append(&mut events);
        self
    }

    pub fn append(&mut self, mut later: Self) {
        self.events.append(&mut later.events);
        self.bodies.merge(later.bodies);
        self.pin = self.pin.take().or(later.pin);
    }
}
