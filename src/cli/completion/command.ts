import { Argument, Command } from "commander";

/** Each script calls `keelson __complete`, whose last line is `:0` if a file name may follow and `:4` if not. */
const scripts = {
  bash: String.raw`_keelson() {
  local line found=() words=() files=
  read -ra words <<<"#{COMP_LINE:0:COMP_POINT}"
  [[ #{COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  while IFS= read -r line; do
    case $line in
      :0) files=1 ;;
      :4) ;;
      *) found+=("#{line%%$'\t'*}") ;;
    esac
  done < <("#{words[0]}" __complete "#{words[@]:1}" 2>/dev/null)
  # Bash replaces only what follows the last = or : of the word.
  local word=#{words[#{#words[@]}-1]#--*=}
  local done=#{word%"#{word##*:}"}
  [[ $COMP_WORDBREAKS == *:* ]] || done=
  COMPREPLY=()
  for line in "#{found[@]}"; do COMPREPLY+=("$(printf %q "#{line#"$done"}")"); done
  [[ $files ]] || compopt +o default 2>/dev/null || true
}
complete -o default -F _keelson keelson
`,
  zsh: String.raw`#compdef keelson
_keelson() {
  local line name
  local -a found lines
  lines=("#{(@f)$("#{words[1]}" __complete "#{(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  for line in "#{(@)lines[1,-2]}"; do
    name=#{line%%$'\t'*}
    found+=("#{name//:/\\:}:#{line#*$'\t'}")
  done
  [[ $PREFIX == --*=* ]] && compset -P 1 '*='
  _describe keelson found || { [[ $lines[-1] == :0 ]] && _files }
}
if [[ $funcstack[1] == _keelson ]]; then _keelson "$@"; else compdef _keelson keelson; fi
`,
  fish: `function __keelson_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$word" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$word")
    for line in $lines[1..-2]
        echo "$flag$line"
    end
    if test "$lines[-1]" = :0
        __fish_complete_path "$word"
    end
end
complete -c keelson -f -a '(__keelson_complete)'
`,
};

export function completionCommand(): Command {
  return new Command("completion")
    .description("print a script that completes commands, flags, contexts, namespaces and names")
    .addArgument(new Argument("<shell>", "the shell that is to source it").choices(Object.keys(scripts)))
    .action((shell: keyof typeof scripts) => {
      // The scripts use `#{` for the shell's expansions, which a template literal would evaluate itself.
      process.stdout.write(scripts[shell].replaceAll("#{", "${"));
    });
}
