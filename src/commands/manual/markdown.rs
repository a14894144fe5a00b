//! The reference as markdown, which is also docs/reference/commands.md.

use std::io::{self, Write};

use super::outline::{Argument, Choice, Command};

pub(super) fn write(out: &mut dyn Write, commands: &[Command]) -> io::Result<()> {
    let Some((root, others)) = commands.split_first() else { return Ok(()) };
    let is_shared = |argument: &Argument| others.iter().all(|command| command.arguments.contains(argument));
    writeln!(out, "| Command | Does |\n|---|---|")?;
    for Command { name, about, .. } in commands {
        writeln!(out, "| [`{name}`](#{}) | {} |", name.replace(' ', "-"), cell(about))?;
    }
    writeln!(out, "\n## Options for every command")?;
    table(out, root.arguments.iter().filter(|argument| is_shared(argument)).collect())?;
    for command in commands {
        writeln!(out, "\n## {}\n\n{}.", command.name, command.about)?;
        command.aliases.iter().try_for_each(|alias| writeln!(out, "It is also called `{alias}`."))?;
        writeln!(out, "\n```text\n{}\n```", command.usage)?;
        table(out, command.arguments.iter().filter(|argument| !is_shared(argument)).collect())?;
        command.notes.iter().try_for_each(|notes| writeln!(out, "\n```text\n{notes}\n```"))?;
    }
    Ok(())
}

fn table(out: &mut dyn Write, mut arguments: Vec<&Argument>) -> io::Result<()> {
    if arguments.is_empty() {
        return Ok(());
    }
    arguments.sort_by_key(|argument| argument.position.unwrap_or(usize::MAX));
    writeln!(out, "\n| Argument | Meaning |\n|---|---|")?;
    arguments.iter().try_for_each(|argument| writeln!(out, "| `{}` | {} |", cell(&form(argument)), meaning(argument)))
}

fn form(Argument { flags, value, position, repeats, .. }: &Argument) -> String {
    let more = if *repeats && position.is_some() { "..." } else { "" };
    format!("{} {}{more}", flags.join(", "), value.as_deref().unwrap_or_default()).trim().to_owned()
}

fn meaning(Argument { about, choices, default, .. }: &Argument) -> String {
    let choice = |Choice { name, about }: &Choice| match about {
        Some(about) => format!("`{name}` ({about})"),
        None => format!("`{name}`"),
    };
    let sentences = [
        (!about.is_empty()).then(|| about.clone()),
        (!choices.is_empty()).then(|| format!("One of {}", choices.iter().map(choice).collect::<Vec<_>>().join(", "))),
        default.as_ref().map(|default| format!("Default `{default}`")),
    ];
    cell(&sentences.into_iter().flatten().collect::<Vec<_>>().join(". "))
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}
