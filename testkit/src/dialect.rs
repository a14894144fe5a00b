//! The three wire protocols.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions.
    Chat,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Responses, Self::Chat];

    pub fn path(self) -> &'static str {
        match self {
            Self::Messages => "/v1/messages",
            Self::Responses => "/v1/responses",
            Self::Chat => "/v1/chat/completions",
        }
    }

    /// A value for `--model` that makes jar speak this dialect.
    pub fn model_spec(self) -> &'static str {
        match self {
            Self::Messages => "anthropic/scripted",
            Self::Responses => "openai/scripted",
            Self::Chat => "openai-chat/scripted",
        }
    }
}
