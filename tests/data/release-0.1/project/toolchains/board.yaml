schema: 1
extends: linux-x86_64
description: A board of the user's own
