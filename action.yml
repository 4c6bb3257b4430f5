name: engramgate
description: Tests that an agent memory keeps tenants apart, and puts the result on the job's page.

# It needs bash, and pip 22.3 or later on the PATH. Give a target its secrets in the step's `env`.
# An input that is left empty comes from [tool.engramgate] in pyproject.toml, as on the command line.
inputs:
  target:
    description: The store to gate, as FILE.toml, FILE.py:NAME or module:NAME.
  budget:
    description: How hard to try. One of quick, default and deep.
  max-calls:
    description: The most calls to the store while searching.
  max-seconds:
    description: >-
      The longest that the search may take. Set it well below the job's timeout-minutes, so that the
      gate has time to shrink its findings and clean up.
  fail-fast:
    description: If true, the gate stops at its first finding. If false, [tool.engramgate] decides.
    default: "false"
  probes:
    description: The probes to run, with spaces or commas between them. Without it, all.
  seed:
    description: The same seed repeats a run.
  corpus:
    description: A file of real texts to fill the store.
  text-column:
    description: The corpus's column of texts, if it is not named text.
  encoding:
    description: The corpus's encoding, if it is not UTF-8.
  timeout:
    description: The seconds that one call may take.
  out:
    description: The folder for the report.
    default: engramgate-out/gate
  working-directory:
    description: Where the gate runs. The other paths start from here.
    default: .
  python:
    description: >-
      The Python, 3.11 or later, into which the gate is installed, such as .venv/bin/python. It must
      be able to import a Python target.
    default: python

outputs:
  verdict:
    description: The verdict in gate.json, or "none" if the gate left no report.
    value: ${{ steps.summary.outputs.verdict }}
  report:
    description: The full path of the report's folder, or nothing if the gate left no report.
    value: ${{ steps.summary.outputs.report }}

# Inputs reach the scripts only as environment variables, so that a shell never reads one as code.
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        touch "$RUNNER_TEMP/engramgate-started"
        python=$("$INPUT_PYTHON" -I -c 'import sys; print(sys.executable)')
        # --python, because an environment that uv made has no pip of its own.
        pip --python "$python" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH/slim"

    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_MAX_CALLS: ${{ inputs.max-calls }}
        INPUT_MAX_SECONDS: ${{ inputs.max-seconds }}
        INPUT_FAIL_FAST: ${{ inputs.fail-fast }}
        INPUT_PROBES: ${{ inputs.probes }}
        INPUT_SEED: ${{ inputs.seed }}
        INPUT_CORPUS: ${{ inputs.corpus }}
        INPUT_TEXT_COLUMN: ${{ inputs.text-column }}
        INPUT_ENCODING: ${{ inputs.encoding }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        options=("--out=${INPUT_OUT:-engramgate-out/gate}")
        option() { [[ -z $2 ]] || options+=("--$1=$2"); }
        option target "$INPUT_TARGET"
        option budget "$INPUT_BUDGET"
        option max-calls "$INPUT_MAX_CALLS"
        option max-seconds "$INPUT_MAX_SECONDS"
        option seed "$INPUT_SEED"
        option corpus "$INPUT_CORPUS"
        option text-column "$INPUT_TEXT_COLUMN"
        option encoding "$INPUT_ENCODING"
        option timeout "$INPUT_TIMEOUT"
        set -f
        for probe in ${INPUT_PROBES//,/ }; do option probe "$probe"; done
        case $INPUT_FAIL_FAST in
          true | True | TRUE) options+=(--fail-fast) ;;
          false | False | FALSE | "") ;;
          *) echo "engramgate: fail-fast must be true or false" >&2; exit 2 ;;
        esac
        # exec, so that a cancelled job's signal reaches the gate, which then writes its report.
        exec "$INPUT_PYTHON" -m engramgate gate "${options[@]}"

    # Also after a failure, and after a cancellation that left the gate time to write its report.
    - id: summary
      if: always()
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        out=${INPUT_OUT:-engramgate-out/gate} verdict=none report=
        # The gate leaves an earlier report in place when it refuses its input.
        if [[ $out/summary.md -nt $RUNNER_TEMP/engramgate-started ]]; then
          cat -- "$out/summary.md" >> "$GITHUB_STEP_SUMMARY"
          verdict=$("$INPUT_PYTHON" -I -c 'import json, sys; print(json.load(sys.stdin.buffer)["verdict"], end="")' < "$out/gate.json")
          report=$("$INPUT_PYTHON" -I -c 'import os, sys; print(os.path.abspath(sys.argv[1]), end="")' "$out")
        else
          echo "**engramgate left no report.** This step's log says why." >> "$GITHUB_STEP_SUMMARY"
        fi
        end=end-$RANDOM-$RANDOM-$RANDOM
        printf '%s\n' "verdict=$verdict" "report<<$end" "$report" "$end" >> "$GITHUB_OUTPUT"
