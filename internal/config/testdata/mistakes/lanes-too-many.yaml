rooms:
  sale:
    rate: 5/s
    lanes: {l0: 1, l1: 1, l2: 1, l3: 1, l4: 1, l5: 1, l6: 1, l7: 1, l8: 1, l9: 1, l10: 1, l11: 1, l12: 1, l13: 1, l14: 1, l15: 1, l16: 1, l17: 1, l18: 1, l19: 1, l20: 1, l21: 1, l22: 1, l23: 1, l24: 1, l25: 1, l26: 1, l27: 1, l28: 1, l29: 1, l30: 1, l31: 1}
# want: 4: rooms.sale.lanes has 33 lanes, counting default; keep at most 32, or use fair: subject
