//! The `load_skill` tool.

use jar_reducers::tools::args::LoadSkillArgs;

use super::{Context, Outcome, Services};

pub(super) fn run(args: &LoadSkillArgs, _: &Context, services: &Services<'_>) -> Outcome {
    services.search.skills().load(&args.name)
}
