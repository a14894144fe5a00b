# Stands in for Claude Code in `jar demo`. It runs two fixed commands, and calls jar's hook as that agent would.

hook() {
    printf '{"session_id": "stand-in-%s", "cwd": %s, "hook_event_name": "%s", %s}' $$ "$cwd" "$1" "$2" |
        "$jar" hook claude
}

run() {
    echo "\$ $2"
    call='"tool_name": "Bash", "tool_use_id": "'$1'", "tool_input": {"command": "'$2'"}'
    hook PreToolUse "$call"
    if printed=$(sh -c "$2"); then
        hook PostToolUse "$call"', "tool_response": {"stdout": "'"$printed"'"}'
    else
        hook PostToolUseFailure "$call"', "error": "Exit code '$?'"'
    fi
    [ -z "$printed" ] || echo "$printed"
}

prompt='The mean is wrong again. Mend it.'
answer='The loop kept only the last number. It adds them up again.'

echo "You: $prompt"
hook UserPromptSubmit '"prompt": "'"$prompt"'"'
run 1 "sed 's/((n))/((sum + n))/' stats.sh > mended && mv mended stats.sh"
run 2 "sh test.sh"
echo "$answer"
hook Stop '"last_assistant_message": "'"$answer"'"'
