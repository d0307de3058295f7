name: Stand-in for actions/checkout
description: >-
  Clones from the folder that stands for GitHub. Of a kernel it writes only the top files.
  A repository that holds a file named `private` is only for the token in that file.
inputs:
  repository: {description: "Empty under act, if it is taken from the job context"}
  ref: {description: Likewise}
  token: {description: For a private repository}
  path: {description: kbench or project}
  persist-credentials: {description: Unused}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        TARGET: ${{ inputs.path }}
        SOURCE: ${{ inputs.repository || 'OWNER/kbench' }}
        COMMIT: ${{ inputs.ref || 'HEAD' }}
        TOKEN: ${{ inputs.token }}
      run: |
        server=${GITHUB_SERVER_URL#file://}
        if [ "$TARGET" = kbench ]; then
          [ ! -e "$server/$SOURCE/private" ] || [ "$TOKEN" = "$(cat "$server/$SOURCE/private")" ]
          git clone --quiet "$server/$SOURCE" kbench
          git -C kbench checkout --quiet "$COMMIT"
        else
          git clone --quiet --shared --sparse "$server/$GITHUB_REPOSITORY" "$TARGET"
          git -C "$TARGET" checkout --quiet "$COMMIT"
        fi
