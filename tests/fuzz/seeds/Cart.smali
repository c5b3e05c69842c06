.class public La/a;
.super Ljava/lang/Object;
.source "r8-map-id-5b46fdc"

.field static marker:Ljava/lang/String; = "~~R8{\"backend\":\"dex\",\"pg-map-id\":\"5b46fdc\"}"
.field total:I

.method public a(I[Ljava/lang/String;)I
    .registers 4
    .param p1, "count"
    .prologue
    .line 10
    const/4 v0, 1
    .local v0, "list":Ljava/util/List;, "Ljava/util/List<TT;>;"
    .line 300
    div-int/2addr v0, p1
    .end local v0
    .source "Other\ud83d\ude00.kt"
    .line 2
    add-int/lit8 v0, v0, 1
    .restart local v0
    .local p1, "other":I
    .epilogue
    return v0
.end method

.method static b()V
    .registers 0
    invoke-static {}, La/a;->b()V
    return-void
.end method

.method native c()V
.end method
