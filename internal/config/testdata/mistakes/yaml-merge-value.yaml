rooms:
  sale:
    rate: 5/s
    <<: 5
# want: 4: << merges only settings; write <<: *anchor
