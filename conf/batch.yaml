defaults:
  - predict
  - catalogue: default
  - _self_

batch:
  settle_s: 120      # files must have been unchanged for this long
  patience_s: 1800   # and this long, if a second polarisation is missing or a file ends in zeros
  attempts: 5        # tries at a scene that fails, until its files, the layers or the settings change
  retry_s: 900       # the second try is at the next run; the third this much later, and each further wait 4 times longer
  interruptions: 10  # a scene is set aside after this many runs were killed while mapping it
  wait_s: 600        # the longest wait for another run on the same folder, or for a Dask worker
  watch: false       # keep going
  poll_s: 60         # and look this often
  backfill: false    # send no alert for what this run maps
  retry: false       # try every failed scene afresh
  reprocess: false   # map again what was mapped with another model, other layers or other settings
  drop_layers: false # do without districts, places or the like that earlier runs had
  scheduler: null    # a Dask scheduler's address; null maps in this process

event:
  cell_m: 20         # the common grid on which passes are compared; fixed by the first pass
  trend_days: 120    # the trend covers this many days up to the newest pass
  old_after_h: 72    # the page marks older data
  max_silence_h: 3   # the page and `status` say stale when a source has had no successful run for this long
  max_data_age_h: 312  # or the newest pass is older than this: Sentinel-1's 12 days, and one more. null: never

alerts:
  file: null                    # addresses, one a line: Apprise URLs, or http(s) webhooks
  flood_ha: [100, 1000, 10000]  # a district is reported as its flood passes each of these
  people: 10                    # and when a place, or this many people, stand in any of its water but normal water,
  people_per_ha: 3              # counting only cells of --population this dense: 300 to the km2, as in a village
  repeat: false                 # true: also for each later pass that finds it over one
  max_age_h: 72                 # older passes are backfill, and raise no alert
  base_url: null                # where the output folder is served; an alert's text then ends with a link
